"""The rows of `bayesgap list`."""

import inspect
from typing import Any

from montecarlo.catalogue import RULES
from montecarlo.claims import SECTIONS
from montecarlo.sweeps.rows import Row
from theory.problems import BUILT_IN


def listing() -> list[Row]:
    entries: list[tuple[str, str, dict[str, Any], str]] = []
    for name, make in BUILT_IN.items():
        defaults = {key: p.default for key, p in inspect.signature(make).parameters.items()}
        entries.append(("problem", name, defaults, make.__doc__ or ""))
    for name, rule in RULES.items():
        entries.append(
            ("rule", name, dict.fromkeys(rule.options) | dict(rule.defaults), rule.summary)
        )
    for title, claims in SECTIONS.items():
        entries += [("claim", claim.name, {}, title) for claim in claims]
    return [
        {"kind": kind, "name": name, "options": _written(options) or None, "about": about}
        for kind, name, options, about in entries
    ]


def _written(options: dict[str, Any]) -> str:
    shown = {k: "/".join(map(str, v)) if isinstance(v, tuple) else v for k, v in options.items()}
    return ", ".join(key if value is None else f"{key}={value}" for key, value in shown.items())
