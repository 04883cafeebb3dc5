"""What a rule is. Only `train` is required: the rest is its theory, and faster ways to run it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from types import SimpleNamespace
from typing import Any, ClassVar, NamedTuple, Protocol, Self, dataclass_transform

import numpy as np
from numpy.random import Generator

from montecarlo.rules.labels import REJECTED
from montecarlo.rules.parameters import USUAL, parameters_of
from montecarlo.rules.vote import Vote
from theory import Array, InputError, Integral, Problem
from theory.losses import risk_of
from theory.nearest import error_of
from theory.rejecting import rates_of


class Model(SimpleNamespace):
    """A trained rule. Its attributes are what training found, its measures among them."""

    def decide(self, x: Array) -> Array:
        """The class of each point, or REJECTED."""
        raise NotImplementedError


class Samples(Protocol):
    """Several samples of n points, one after another, and then as many queries for each."""

    problem: Problem
    n: int
    count: int

    @property
    def labelled(self) -> tuple[Array, Array]: ...

    @property
    def queries(self) -> Array: ...

    @property
    def posterior(self) -> Array: ...

    def __iter__(self) -> Iterator[tuple[Array, Array, Array]]:
        """Each sample's points, labels and queries."""

    def stacked(self, rows: Array) -> Array:
        """With the sample as a new first axis."""

    def stream(self, purpose: str, sample: int | None = None) -> Generator:
        """Random numbers for all the samples, or for one."""


class Decisions(NamedTuple):
    """What a rule decides at every query, and its own measures of each sample.

    `chances` has a row for each class, and what a column lacks of 1 is the chance of a reject.
    Booleans mark classes that are equally likely. A linear rule gives its weights in their place,
    and a rule with a `quorum` may give its counts of votes.
    """

    chances: Array
    measures: Mapping[str, Array] = {}
    quorum: int = 0


@dataclass_transform(eq_default=False)
class Rule:
    """A subclass is a frozen dataclass of its parameters."""

    name: ClassVar[str] = ""
    measures: ClassVar[tuple[str, ...]] = ()  # attributes of its model, whose means a sweep gives
    shared: ClassVar[tuple[str, ...]] = ()  # parameters of which `decide_all` serves many values
    rejects: ClassVar[bool] = False
    trains: ClassVar[bool] = True
    linear: ClassVar[bool] = False

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        dataclass(frozen=True, eq=False, repr=False)(cls)

    def __str__(self) -> str:
        return self.name or type(self).__name__

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Rule) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    @cached_property
    def _key(self) -> tuple[Any, ...]:
        return type(self), *self.parameters.values()

    @cached_property
    def parameters(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in parameters_of(type(self))}

    @cached_property
    def settings(self) -> dict[str, Any]:
        """What names it in a row: its usual parameters, and any others that are not the default."""
        declared = parameters_of(type(self))
        return {
            name: value
            for name, value in self.parameters.items()
            if value is not None and (name in USUAL or value != declared[name].default)
        }

    @property
    def family(self) -> tuple[Any, ...]:
        """The same for all variants that one `decide_all` serves."""
        return type(self), *(v for name, v in self.parameters.items() if name not in self.shared)

    @property
    def is_users(self) -> bool:
        return not type(self).__module__.startswith("montecarlo.")

    @classmethod
    def of(cls, **values: Any) -> Self:
        """The rule, once each value is checked."""
        declared = parameters_of(cls)
        for name, each in declared.items():
            if each.otherwise and values.get(name) is None:
                values[name] = values.get(each.otherwise, declared[each.otherwise].default)
        return cls(**{name: declared[name].checked(name, v) for name, v in values.items()})

    def check(self, n: int, classes: int) -> None:
        """Refuse a sample that it cannot be trained on. An n of 0 stands for the limit."""

    # Training and deciding

    def train(self, x: Array, y: Array, classes: int, rng: Generator) -> Model:
        raise NotImplementedError

    def apply(
        self, x: Array, y: Array, classes: int, queries: Array, rng: Generator
    ) -> tuple[Array, list[float]]:
        """Train on one sample, and give each query's class and the measures."""
        model = self.train(x.copy(), y.copy(), classes, rng)  # another rule may get them next
        decided = checked_classes(model.decide(queries.copy()), len(queries), classes, self.rejects)
        return decided, [getattr(model, name) for name in self.measures]

    def decide_all(self, samples: Samples, variants: Sequence[Self]) -> Iterable[Decisions]:
        """The decisions of each variant of this rule. A fast path does all samples at once."""
        classes = samples.problem.classes
        for rule in variants:
            runs = [
                rule.apply(x, y, classes, queries, samples.stream("own rule", i))
                for i, (x, y, queries) in enumerate(samples)
            ]
            decided, measures = zip(*runs, strict=True)
            by_name = dict(zip(self.measures, np.array(measures, float).T, strict=True))
            yield Decisions(marked(np.concatenate(decided), classes), by_name)

    # What the engines ask

    @property
    def vote(self) -> Vote:
        return Vote()

    @property
    def engines(self) -> tuple[str, ...]:
        """Those that can run it. The local one runs its `vote`."""
        return ("direct",)

    def fewest_judges(self, n: int) -> float:
        """The fewest points that a rule which splits its sample ever judges, or judges by."""
        return n

    def method(self, n: int, d: int) -> str | None:
        """Names a heuristic, where one may be used."""

    # Theory

    def settled(self, eta: Array, problem: Problem) -> Array:
        """The chance of each decision in the limit, where training labels have the chances eta."""
        raise NotImplementedError

    def has_formula(self, problem: Problem) -> bool:
        return type(self).settled is not Rule.settled

    def rate_names(self, problem: Problem) -> tuple[str, ...]:
        kept = {"error": True, "reject": self.rejects, "risk": problem.loss}
        return tuple(name for name in kept if kept[name])

    def rates(self, decisions: Array, eta: Array, problem: Problem) -> Array:
        """Those, by formula and along a last axis, unless there is only the error."""
        found = rates_of(decisions, eta) if self.rejects else error_of(decisions, eta)
        if problem.loss is None:
            return found
        risks = risk_of(decisions, eta, problem.loss)[..., None]
        return np.concatenate([found.reshape(*risks.shape[:-1], -1), risks], axis=-1)

    def formula(self, eta: Array, problem: Problem) -> Array:
        return self.rates(self.settled(problem.observed(eta), problem), eta, problem)

    def formulas(self, eta: Array, problem: Problem, variants: Sequence[Self]) -> Iterable[Array]:
        return (rule.formula(eta, problem) for rule in variants)

    def formula_accuracy(self, problem: Problem) -> float:
        return 0.0

    def limit(self, problem: Problem) -> Integral | None:
        """The rates that the textbook gives it."""
        return problem.expect(self.formula, problem) if self.has_formula(problem) else None

    def limit_applies(self, problem: Problem, n: int) -> bool:
        """Whether those are the limit of this very procedure."""
        return True

    def finite(self, problem: Problem, n: int) -> Integral:
        raise InputError("only bayes, knn and reject have an exact value at finite n")

    def bounds(self, problem: Problem, limit: float | None) -> dict[str, float]:
        """Columns of `bayesgap theory`, such as `lower` and `upper`."""
        return {}


def marked(decided: Array, classes: int) -> Array:
    """Classes as the `chances` of Decisions."""
    return decided == np.arange(classes, dtype=np.int16)[:, None]


def checked_classes(decided: Any, queries: int, classes: int, rejects: bool) -> Array:
    decided = np.ravel(decided)
    allowed = range(REJECTED if rejects else 0, classes)
    if len(decided) != queries or not np.isin(decided, allowed).all():
        some = list(dict.fromkeys(map(repr, decided[:1000].tolist())))[:3]
        raise ValueError(
            f"it must give a class from 0 to {classes - 1} for each of {queries} queries, but gave"
            f" {len(decided)} values, such as {', '.join(some)}"
        )
    return decided.astype(np.int16)
