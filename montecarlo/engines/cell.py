"""What is to be simulated: a rule on a problem at one setting, and how precisely."""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from theory.basics import Array, Integral
from theory.linear import linear_error
from theory.problems import Problem

OPTIONS = ("k", "m", "quorum", "ratio", "parts")
RATES = ("error", "reject")
Scores = dict[str, Array]  # by measure, such as "error": one value for each independent unit


@dataclass(frozen=True, eq=False)
class Rule:
    """A rule's options, its theory and its implementations."""

    name: str
    summary: str = ""
    options: tuple[str, ...] = ()
    shared: tuple[str, ...] = ()  # the options of which one direct run serves all values
    defaults: Mapping[str, Any] = field(default_factory=dict)
    settings: tuple[tuple[str, Any], ...] = ()  # what was written beside the name
    digest: str = ""  # of a user's own code
    rejects: bool = False
    edits: bool = False
    linear: bool = False  # then a trained rule's error may be known exactly
    check: Callable[["Cell"], object] = lambda cell: None  # raises on an invalid cell

    formula: Callable[[Array, "Cell"], Array] | None = None  # the limit's rates at each posterior
    population: Callable[..., Array] | None = None  # the weights that a linear rule tends to
    applies: Callable[["Cell"], bool] = lambda cell: True  # whether it is this procedure's limit
    finite: Callable[["Cell"], Integral] | None = None
    bounds: Callable[["Cell"], tuple[Any, Any]] | None = None

    direct: Callable[[Any, Sequence["Cell"]], list[Scores]] | None = None  # of a Trial
    local: Callable[[Any, Sequence["Cell"]], Iterable[Array]] | None = None  # of Surroundings
    method: Callable[["Cell"], str] | None = None  # names a heuristic, where one is used

    @cached_property
    def _key(self) -> tuple[object, ...]:
        return self.name, repr(self.settings), self.digest, self.formula

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Rule) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    @property
    def keywords(self) -> dict[str, Any]:
        """The settings that are not options of a cell."""
        return {key: value for key, value in self.settings if key not in self.options}


@dataclass(frozen=True)
class Cell:
    problem: Problem
    rule: Rule
    n: int = 0  # 0 stands for the limit
    k: int = 1
    m: int = 1
    quorum: int = 0  # 0 is a plain majority
    ratio: float | None = None
    parts: int = 3
    engine: str = "direct"
    fixed_counts: bool = False
    versus: "Cell | None" = None  # a rule to score on the same samples
    counted: bool = False  # whether errors are counted against drawn labels, on the direct engine
    gap: bool = False  # whether the local engine also measures how far each rate is from its limit

    def __str__(self) -> str:
        values = {"n": f"{self.n:.15g}" if self.n else None} | self.options | self.rule.keywords
        listed = ", ".join(f"{key} = {value}" for key, value in values.items() if value is not None)
        return f"{self.rule.name} on {self.problem.name}" + (f" ({listed})" if listed else "")

    @property
    def options(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in self.rule.options}

    @property
    def rates(self) -> tuple[str, ...]:
        return RATES if self.rule.rejects else RATES[:1]

    def textbook_limit(self) -> Integral | None:
        """The limiting error, or error and reject rate, that the textbook gives this rule."""
        return _limit(Cell(self.problem, self.rule, **self.options))


@lru_cache(maxsize=4096)
def _limit(cell: Cell) -> Integral | None:
    if cell.rule.formula:
        return cell.problem.expect(cell.rule.formula, cell)
    if cell.rule.population:
        return linear_error(cell.problem, cell.rule.population(cell.problem, **cell.rule.keywords))
    return None


@dataclass(frozen=True)
class Precision:
    """Run until the standard errors are at most `se`, or else do a fixed amount of work."""

    se: float | None = 1e-3
    repeats: int = 0
    queries: int = 0
    seed: int = 0
    watched: tuple[str, ...] = RATES  # the measures that must reach `se`
    share: float = np.inf  # and this share of their own values
    budget: float = np.inf  # seconds by the engine's cost formula, after which a cell gives up

    def stream(self, *key: object) -> np.random.Generator:
        """Random numbers that depend on the seed and the key, and on nothing else."""
        from montecarlo.engines.generator import Generator  # loads numba

        digest = hashlib.sha256(repr((self.seed, *key)).encode()).digest()
        return Generator(np.random.SFC64(np.frombuffer(digest, "<u4")))
