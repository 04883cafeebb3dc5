"""From what a user writes or passes to a rule: built in, imported, or their own object."""

import ast
import copy
import hashlib
import inspect
import pickle
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from montecarlo.catalogue import RULES
from montecarlo.engines.cell import Cell, Rule, Scores
from montecarlo.engines.direct import Trial
from montecarlo.user_code import RuleError, imported, source_of, their_traceback
from theory.basics import Array, InputError

IMPORTED = re.compile(r"(?P<name>(?P<home>.+\.py|[\w.]+):(?P<attribute>\w+))(:(?P<settings>.*))?")


def named_rule(source: Any, grid_point: Mapping[str, Any] | None = None) -> Rule:
    """The rule for `knn`, `fisher:threshold=mean`, `module:Name`, `file.py:Name` or an object."""
    more = dict(grid_point or {})
    if isinstance(source, Rule):
        return source
    if not isinstance(source, str):
        return _users(_name_of(source), source, more)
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
    target, code = imported(match["home"], match["attribute"], "rule")
    return _users(match["name"], target, _settings(match["settings"] or "") | more, code)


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


def _users(name: str, target: Any, settings: dict[str, Any], code: bytes = b"") -> Rule:
    if not (hasattr(target, "fit") and hasattr(target, "predict")):
        raise InputError(f"{name} is not a rule: it needs the methods fit and predict")
    try:
        model = _configured(target, settings)
    except (TypeError, ValueError) as error:
        raise InputError(f"cannot make {name} with the settings {settings}: {error}") from None
    digest = hashlib.sha256(code + _fingerprint(model)).hexdigest()[:15]
    ordered = tuple(sorted(settings.items()))
    return Rule(name, settings=ordered, digest=f"r{digest}", direct=_Fitted(model))


def _configured(target: Any, settings: dict[str, Any]) -> Any:
    if isinstance(target, type):
        return target(**settings)
    model = copy.deepcopy(target)
    if hasattr(model, "set_params"):
        model.set_params(**settings)
    elif unknown := [key for key in settings if not hasattr(model, key)]:
        raise ValueError(f"it has no attribute {unknown[0]!r}")
    else:
        vars(model).update(settings)
    return model


def _fingerprint(model: Any) -> bytes:
    """Changes when the model's code or state does, so that old rows are not taken for its own."""
    kinds = type(model).__mro__[:-1]
    # A module's constants and helpers count too; but a script also holds the grid, which may widen.
    homes = [kind if kind.__module__ == "__main__" else inspect.getmodule(kind) for kind in kinds]
    methods = [m.__code__ for m in vars(kinds[0]).values() if inspect.isfunction(m)]
    compiled = repr([(m.co_code, m.co_names, m.co_consts) for m in methods])  # as at a prompt
    code = b"".join(map(source_of, homes)) or _without_addresses(compiled)
    try:
        return code + pickle.dumps(getattr(model, "__dict__", {}), protocol=5)
    except (pickle.PicklingError, AttributeError, TypeError):
        return code + _without_addresses(repr(vars(model)))


def _without_addresses(text: str) -> bytes:
    return re.sub(r' at 0x\w+(, file ".*?", line \d+)?', "", text).encode()


@dataclass(frozen=True)
class _Fitted:
    """Trains a fresh copy of a user's model on each replicate."""

    model: Any

    def __call__(self, trial: Trial, cells: Sequence[Cell]) -> list[Scores]:
        from montecarlo.engines.scoring import fitted  # loads numba

        def classify(x: Array, y: Array, queries: Array) -> Array:
            model = copy.deepcopy(self.model)
            try:
                # Copies, since the same samples may go on to another rule.
                model.fit(x.copy(), y.astype(int))
                decided = np.ravel(model.predict(queries.copy()))
            except Exception as error:
                raise RuleError(f"{cells[0]} failed:\n{their_traceback(error)}") from None
            if (
                len(decided) != len(queries)
                or not np.isin(decided, range(trial.problem.classes)).all()
            ):
                raise RuleError(
                    f"{cells[0]} failed: predict must give a class from 0 to"
                    f" {trial.problem.classes - 1} for each of {len(queries)} queries, but gave"
                    f" {len(decided)} values, such as {list(dict.fromkeys(decided.tolist()))[:3]}"
                )
            return decided.astype(int)

        return fitted(classify, trial)
