"""A user's own rule: made afresh for each replicate, and known by what it decides."""

import copy
import hashlib
import inspect
import io
import pickle
import re
from collections.abc import Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from montecarlo.engines.cell import Cell, Precision, Rule, Scores
from montecarlo.engines.direct import Trial
from montecarlo.rules.reject import REJECT
from montecarlo.sweeps import streams
from montecarlo.user_code import RuleError, source_of, their_traceback
from theory.basics import Array, InputError

PROBE_SAMPLES = 3  # of a cell's first block, so just one if its samples are large
PROBE_QUERIES = 4096  # each; a change that moves one decision in a thousand is then seen


def own_rule(name: str, target: Any, settings: dict[str, Any]) -> Rule:
    """The rule for a class or an object with `fit` and `predict`."""
    if not (hasattr(target, "fit") and hasattr(target, "predict")):
        raise InputError(f"{name} is not a rule: it needs the methods fit and predict")
    try:
        model = _configured(target, settings)
    except (TypeError, ValueError) as error:
        raise InputError(f"cannot make {name} with the settings {settings}: {error}") from None
    except (Exception, SystemExit) as error:
        raise RuleError(f"{name} failed as it was made:\n{their_traceback(error)}") from None
    # A class is called anew for each replicate, since it may draw as it is made.
    own = OwnRule(target, settings) if isinstance(target, type) else _from_object(model)
    state = settings if isinstance(target, type) else getattr(model, "__dict__", model)
    last_step = model.steps[-1][1] if hasattr(model, "named_steps") else model
    return Rule(
        name,
        settings=tuple(sorted(settings.items())),
        digest=_digest(_code(type(model)), _state(state)),
        rejects=getattr(last_step, "rejects", False) is True,
        direct=own,
    )


def _from_object(model: Any) -> "OwnRule":
    """As a class with its arguments, if those make this very object: it may have drawn from a seed
    as it was made."""
    kind, attributes = type(model), getattr(model, "__dict__", {})
    if streams.seeds_taken_by(kind):
        given = {
            key: attributes[key] for key in inspect.signature(kind).parameters if key in attributes
        }
        with suppress(Exception):  # then they do not
            if _state(vars(kind(**given))) == _state(attributes):
                return OwnRule(kind, given)
    return OwnRule(model, {})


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


@dataclass(frozen=True)
class OwnRule:
    target: Any
    settings: dict[str, Any]
    shares_generators: bool = False  # with the rest of the process, as `np.random.normal` does

    def __call__(self, trial: Trial, cells: Sequence[Cell]) -> list[Scores]:
        decided = np.repeat(trial.stacked(trial.sample[1])[:, :1], trial.each, axis=1)
        for r in np.flatnonzero(~trial.one_class).tolist():  # the others say their one class
            rng, queries = trial.stream_of(r, "own rule"), trial.stacked(trial.queries)[r]
            with (
                streams.shared_seeded(self.target, rng) if self.shares_generators else nullcontext()
            ):
                decided[r] = self.decide(cells[0], trial, r, queries, rng)
        rejects = {"reject": trial.share(decided.ravel() < 0)} if cells[0].rule.rejects else {}
        return [{"error": trial.errors(decided.ravel()), "collapsed": trial.one_class} | rejects]

    def decide(self, cell: Cell, trial: Trial, r: int, queries: Array, rng: Generator) -> Array:
        """The class of each query after training on a replicate's sample, or −1 for a reject."""
        x, y = (trial.stacked(column)[r] for column in trial.sample)
        try:
            model = streams.fresh(self.target, self.settings, rng)
            model.fit(x.copy(), y.astype(int))  # copies, since the sample may go on to another rule
            decided = np.ravel(model.predict(queries.copy()))
        except (Exception, SystemExit) as error:
            raise RuleError(f"{cell} failed:\n{their_traceback(error)}") from None
        return _checked(cell, decided, len(queries))


def _checked(cell: Cell, decided: Array, queries: int) -> Array:
    rejected = decided == REJECT
    if rejected.any() and not cell.rule.rejects:
        raise RuleError(f"{cell} failed: a rule that predicts REJECT must have `rejects = True`")
    classes = cell.problem.classes
    if len(decided) != queries or not np.isin(decided[~rejected], range(classes)).all():
        some = list(dict.fromkeys(map(repr, decided[:1000].tolist())))[:3]
        raise RuleError(
            f"{cell} failed: predict must give a class from 0 to {classes - 1} for each of"
            f" {queries} queries, but gave {len(decided)} values, such as {', '.join(some)}"
        )
    numbers = np.full(queries, -1)
    numbers[~rejected] = decided[~rejected]
    return numbers


class Behaviour(NamedTuple):
    digest: str
    shares_generators: bool


def own_cells(cell: Cell) -> list[Cell]:
    """Of a cell and the one that it is paired with, those whose rule is a user's."""
    own = [each for each in (cell, cell.versus) if each and isinstance(each.rule.direct, OwnRule)]
    return [replace(each, versus=None, fixed_counts=cell.fixed_counts) for each in own]


def probe(cell: Cell, precision: Precision) -> Behaviour:
    """What the rule decides on the cell's first samples. Its source cannot show a change in a
    helper module, a data file or a library, and this can."""
    own, trial, decisions, shares = cell.rule.direct, Trial(cell, precision, 0), [], False
    assert isinstance(own, OwnRule)
    queries = cell.problem.queries(PROBE_QUERIES, trial.stream("probe"))
    for r in np.flatnonzero(~trial.one_class)[:PROBE_SAMPLES].tolist():
        with streams.shared_seeded(own.target, rng := trial.stream_of(r, "probe")) as has_drawn:
            decisions.append(own.decide(cell, trial, r, queries, rng).tobytes())
            shares |= has_drawn()
    return Behaviour(_digest(cell.rule.digest.encode(), *decisions), shares or not decisions)


def as_probed(cell: Cell, behaviours: Mapping[Cell, Behaviour]) -> Cell:
    """The cell, with its own rules known by their behaviour."""

    def known(each: Cell) -> Cell:
        if not isinstance(own := each.rule.direct, OwnRule):
            return each
        digest, shares = behaviours[replace(each, versus=None, fixed_counts=cell.fixed_counts)]
        rule = replace(each.rule, digest=digest, direct=replace(own, shares_generators=shares))
        return replace(each, rule=rule)

    return replace(known(cell), versus=cell.versus and known(cell.versus))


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
    except (pickle.PicklingError, AttributeError, TypeError):
        return re.sub(r" at 0x\w+", "", repr(values)).encode()
    return file.getvalue()


class _StatePickler(pickle.Pickler):
    def persistent_id(self, value: Any) -> str | None:
        """A generator's state is replaced before it is used, and so says nothing."""
        return "generator" if isinstance(value, streams.GENERATORS) else None
