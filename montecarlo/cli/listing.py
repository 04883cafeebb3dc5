"""The rows of `bayesgap list`."""

from typing import Any

from montecarlo.claims import SECTIONS
from montecarlo.rules import RULES
from montecarlo.rules.parameters import swept_parameters
from montecarlo.sweeps.rows import Row
from theory.problems import BUILT_IN, parameters_of


def listing() -> list[Row]:
    rows = [_row("problem", name, parameters_of(name), f.__doc__) for name, f in BUILT_IN.items()]
    for name, rule in RULES.items():
        defaults = {key: each.default for key, each in swept_parameters(rule).items()}
        rows.append(_row("rule", name, defaults, rule.__doc__))
    for title, claims in SECTIONS.items():
        rows += [_row("claim", claim.name, {}, title) for claim in claims]
    return rows


def _row(kind: str, name: str, options: dict[str, Any], about: str | None) -> Row:
    shown = {k: "/".join(map(str, v)) if isinstance(v, tuple) else v for k, v in options.items()}
    listed = ", ".join(
        key if value in (None, "") else f"{key}={value}" for key, value in shown.items()
    )
    summary = (about or "").partition("\n")[0]
    return {"kind": kind, "name": name, "options": listed or None, "about": summary}
