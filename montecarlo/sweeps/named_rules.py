"""From what a user writes or passes to a rule: built in, imported, or their own object."""

import ast
import inspect
import re
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial
from math import inf
from typing import Any, NamedTuple

from montecarlo.rules import RULES
from montecarlo.rules.parameters import Parameter, swept_parameters
from montecarlo.rules.rule import Rule
from montecarlo.sweeps.own_rules import OwnRule, own_rule
from montecarlo.user_code import imported
from theory import InputError
from theory.settings import check_keys, parsed

IMPORTED = re.compile(r"(?P<name>(?P<home>.+\.py|[\w.]+):(?P<attribute>\w+))(:(?P<settings>.*))?")


class Named(NamedTuple):
    """A rule whose parameters are not all chosen yet."""

    make: Callable[..., Rule]
    settings: dict[str, Any]
    parameters: dict[str, Parameter] | None  # one with `fit` and `predict` declares none
    known: Collection[str] = ()  # but may show some

    def has(self, key: str) -> bool:
        return key in (self.parameters or self.known)

    def takes(self, key: str) -> bool:
        return self.parameters is None or key in self.parameters

    def made(self, values: dict[str, Any]) -> Rule:
        return self.make(**self.settings | values)


def named_rule(source: Any) -> Named:
    """For `knn`, `fisher:threshold=mean`, `module:Name`, `file.py:Name`, a class or an object."""
    if not isinstance(source, str):
        return _named(_name_of(source), source, "")
    name, _, listed = source.partition(":")
    if name in RULES:
        return _named(name, RULES[name], listed)
    if not (match := IMPORTED.fullmatch(source)):
        raise InputError(
            f"unknown rule {source!r}: use {', '.join(RULES)}, MODULE:NAME or FILE.py:NAME"
        )
    target = imported(match["home"], match["attribute"], "rule")
    return _named(match["name"], target, match["settings"] or "")


def _named(name: str, target: Any, listed: str) -> Named:
    settings = {key: value_of(text) for key, text in parsed(listed).items()}
    kind = target if isinstance(target, type) else type(target)
    if isinstance(target, OwnRule):
        return Named(lambda: target, {}, {})
    if hasattr(target, "fit") or not issubclass(kind, Rule):
        return Named(partial(own_rule, name, target), settings, None, _shown_by(target, kind))
    check_keys(name, settings, parameters := swept_parameters(kind))
    return Named(kind.of, settings if kind is target else target.parameters | settings, parameters)


def _shown_by(target: Any, kind: type) -> set[str]:
    with suppress(ValueError):  # a compiled class may have no signature
        return {*inspect.signature(kind).parameters, *getattr(target, "__dict__", ())}
    return set()


def value_of(text: str) -> Any:
    with suppress(ValueError, SyntaxError, RecursionError, MemoryError):  # then it is a word
        return ast.literal_eval(text)
    return {"true": True, "false": False, "inf": inf}.get(text, text)


def _name_of(target: Any) -> str:
    """Such as `KNeighborsClassifier(n_neighbors=3)`, if the object can say so much."""
    if isinstance(target, type):
        return target.__name__
    described = " ".join(repr(target).split())
    return type(target).__name__ if " at 0x" in described else described
