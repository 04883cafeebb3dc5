"""A user's own rule: made afresh for each replicate, and known by what it decides."""

import copy
import hashlib
import inspect
import io
import pickle
import re
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
from numpy.random import Generator

from montecarlo.engines.cell import Cell, Precision
from montecarlo.engines.direct import Replicates
from montecarlo.rules.labels import REJECT, REJECTED
from montecarlo.rules.rule import Rule, checked_classes
from montecarlo.sweeps import streams
from montecarlo.user_code import RuleError, blamed, source_of, their_traceback
from theory import Array, InputError
from theory.settings import written

PROBE_SAMPLES = 3  # of a cell's first block, so just one if its samples are large
PROBE_QUERIES = 4096  # each; a change that moves one decision in a thousand is then seen


class OwnRule(Rule):
    """A class or an object with `fit` and `predict`."""

    title: str
    target: Any
    arguments: dict[str, Any]  # that a class is called with
    given: dict[str, Any]
    digest: str  # of its code and state
    may_reject: bool
    shares_generators: bool = False  # with the rest of the process, as `np.random.normal` does

    is_users = True

    def __str__(self) -> str:
        return self.title

    @cached_property
    def _key(self) -> tuple[Any, ...]:
        return self.title, written(self.given), self.digest

    @property
    def family(self) -> tuple[Any, ...]:
        return self._key

    @cached_property
    def settings(self) -> dict[str, Any]:
        return self.given

    @property
    def rejects(self) -> bool:  # type: ignore[override]
        return self.may_reject

    def apply(
        self, x: Array, y: Array, classes: int, queries: Array, rng: Generator
    ) -> tuple[Array, list[float]]:
        if y.min() == y.max():
            return np.full(len(queries), y[0]), []
        with streams.shared_seeded(self.target, rng) if self.shares_generators else nullcontext():
            model = streams.fresh(self.target, self.arguments, rng)
            model.fit(x.copy(), y.astype(int))  # copies, since the sample may go on to another rule
            predicted = np.ravel(model.predict(queries.copy()))
        if (rejected := predicted == REJECT).any() and not self.rejects:
            raise ValueError("a rule that predicts REJECT must have `rejects = True`")
        decided = checked_classes(np.where(rejected, 0, predicted), len(queries), classes, False)
        return np.where(rejected, REJECTED, decided), []


def own_rule(name: str, target: Any, /, **settings: Any) -> OwnRule:
    if not (hasattr(target, "fit") and hasattr(target, "predict")):
        raise InputError(f"{name} is not a rule: it needs the methods fit and predict")
    try:
        model = _configured(target, settings)
    except (TypeError, ValueError) as error:
        raise InputError(f"cannot make {name} with the settings {settings}: {error}") from None
    except (Exception, SystemExit) as error:
        raise RuleError(f"{name} failed as it was made:\n{their_traceback(error)}") from None
    # A class is called anew for each replicate, since it may draw as it is made.
    kind, arguments = (target, settings) if isinstance(target, type) else _from_object(model)
    state = settings if isinstance(target, type) else getattr(model, "__dict__", model)
    last_step = model.steps[-1][1] if hasattr(model, "named_steps") else model
    digest, rejects = _digest(_code(type(model)), _state(state)), getattr(last_step, "rejects", 0)
    return OwnRule(name, kind, arguments, dict(sorted(settings.items())), digest, rejects is True)


def _from_object(model: Any) -> tuple[Any, dict[str, Any]]:
    """As a class with its arguments, if those make this very object: it may have drawn from a seed
    as it was made."""
    kind, attributes = type(model), getattr(model, "__dict__", {})
    if streams.seeds_taken_by(kind):
        given = {
            key: attributes[key] for key in inspect.signature(kind).parameters if key in attributes
        }
        with suppress(Exception):  # then they do not
            if _state(vars(kind(**given))) == _state(attributes):
                return kind, given
    return model, {}


def _configured(target: Any, settings: dict[str, Any]) -> Any:
    if isinstance(target, type):
        return target(**copy.deepcopy(settings))
    model = copy.deepcopy(target)
    if hasattr(model, "set_params"):
        model.set_params(**settings)
    elif unknown := [key for key in settings if not hasattr(model, key)]:
        raise ValueError(f"it has no attribute {unknown[0]!r}")
    else:
        for key, value in settings.items():
            object.__setattr__(model, key, value)
    return model


def probe(cell: Cell, precision: Precision) -> tuple[str, list[bool]]:
    """A digest of what a user's rules decide on the cell's first samples, and whether each draws
    from shared generators. Source cannot show a change in a helper, a data file or a library."""
    samples, classes = Replicates(cell, precision, 0), cell.problem.classes
    queries = cell.problem.queries(PROBE_QUERIES, samples.stream("probe"))
    labelled = enumerate(zip(*map(samples.stacked, samples.labelled), strict=True))
    mixed = list(islice(((i, x, y) for i, (x, y) in labelled if y.min() < y.max()), PROBE_SAMPLES))
    digest, sharing = "", []
    for rule in cell.rules:
        if isinstance(rule, OwnRule):
            target, parts = rule.target, [rule.digest.encode()]
        else:
            target, parts = rule, [_code(type(rule))] if rule.is_users else []
        shares = not mixed
        for i, x, y in mixed if rule.is_users else ():
            rng = samples.stream("probe", i)
            with blamed(str(cell), but=()), streams.shared_seeded(target, rng) as has_drawn:
                parts.append(rule.apply(x, y, classes, queries, rng)[0].tobytes())
                shares |= has_drawn()
        digest += _digest(*parts) if rule.is_users else ""
        sharing.append(shares)
    return digest, sharing


def as_probed(cell: Cell, behaviour: str, sharing: list[bool]) -> Cell:
    rule, *versus = (
        replace(rule, shares_generators=shares) if isinstance(rule, OwnRule) else rule
        for rule, shares in zip(cell.rules, sharing, strict=True)
    )
    return replace(cell, rule=rule, versus=versus[0] if versus else None, behaviour=behaviour)


def _digest(*parts: bytes) -> str:
    return "r" + hashlib.sha256(b"".join(parts)).hexdigest()[:15]


def _code(kind: type) -> bytes:
    """The whole of its modules; but not of a script, which also holds a grid that may widen."""
    homes = [k if k.__module__ == "__main__" else inspect.getmodule(k) for k in kind.__mro__[:-1]]
    return b"".join(map(source_of, homes))


def _state(values: Any) -> bytes:
    """What tells two objects of one class apart."""
    try:
        _StatePickler(file := io.BytesIO(), 5).dump(values)
    except pickle.PicklingError, AttributeError, TypeError:
        return re.sub(r" at 0x\w+", "", repr(values)).encode()
    return file.getvalue()


class _StatePickler(pickle.Pickler):
    def persistent_id(self, value: Any) -> str | None:
        """A generator's state is replaced before it is used, and so says nothing."""
        return "generator" if isinstance(value, streams.GENERATORS) else None
