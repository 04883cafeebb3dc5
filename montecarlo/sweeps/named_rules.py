"""From what a user writes or passes to a rule: built in, imported, or their own object."""

import ast
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from montecarlo.catalogue import RULES
from montecarlo.engines.cell import Rule
from montecarlo.sweeps.own_rules import own_rule
from montecarlo.user_code import imported
from theory.basics import InputError

IMPORTED = re.compile(r"(?P<name>(?P<home>.+\.py|[\w.]+):(?P<attribute>\w+))(:(?P<settings>.*))?")


def named_rule(source: Any, grid_point: Mapping[str, Any] | None = None) -> Rule:
    """The rule for `knn`, `fisher:threshold=mean`, `module:Name`, `file.py:Name` or an object."""
    more = dict(grid_point or {})
    if isinstance(source, Rule):
        return source
    if not isinstance(source, str):
        return own_rule(_name_of(source), source, more)
    name, _, listed = source.partition(":")
    if name in RULES:
        rule = RULES[name]
        settings = _settings(listed) | {
            key: more[key] for key in more.keys() & rule.defaults.keys()
        }
        _check_settings(rule, settings)
        return replace(rule, settings=tuple(sorted(settings.items())))
    if not (match := IMPORTED.fullmatch(source)):
        raise InputError(
            f"unknown rule {source!r}: use {', '.join(RULES)}, MODULE:NAME or FILE.py:NAME"
        )
    target = imported(match["home"], match["attribute"], "rule")
    return own_rule(match["name"], target, _settings(match["settings"] or "") | more)


def _name_of(target: Any) -> str:
    """Such as `KNeighborsClassifier(n_neighbors=3)`, if the object can say so much."""
    if isinstance(target, type):
        return target.__name__
    described = " ".join(repr(target).split())
    return type(target).__name__ if " at 0x" in described else described


def _settings(listed: str) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for setting in filter(str.strip, listed.split(",")):
        key, equals, text = map(str.strip, setting.partition("="))
        if not equals:
            raise InputError(f"a rule's setting is written key=value, not {setting!r}")
        settings[key] = {"true": True, "false": False, "inf": np.inf}.get(text, text)
        with suppress(ValueError, SyntaxError):  # then it is a word
            settings[key] = ast.literal_eval(text)
    return settings


def _check_settings(rule: Rule, settings: dict[str, Any]) -> None:
    known = dict.fromkeys(rule.options, 0) | dict(rule.defaults)
    for key, value in settings.items():
        if key not in known:
            takes = ", ".join(known) or "no settings"
            raise InputError(f"unknown key {key!r}: {rule.name} takes {takes}")
        if not isinstance(value, str if isinstance(known[key], str) else int | float | np.number):
            raise InputError(f"{key} of {rule.name} cannot be {value!r}")
