"""What is to be simulated: a rule on a problem at one setting, and how precisely."""

from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from montecarlo.rules.rule import Rule
from montecarlo.rules.vote import Vote
from theory import Array, Integral, Problem
from theory.basics import digest
from theory.losses import Loss
lazy from montecarlo.engines.generator import Generator  # loads numba

RATES = ("error", "reject")
Scores = dict[str, Array]  # by measure, such as "error": one value for each independent unit
LEAST_UNITS = 24  # before a run may stop: fewer would too often stop on a lucky variance


@dataclass(frozen=True)
class Cell:
    problem: Problem
    rule: Rule
    n: int = 0  # 0 stands for the limit
    engine: str = "direct"
    fixed_counts: bool = False
    versus: Rule | None = None  # to score on the same samples
    counted: bool = False  # whether errors are counted against drawn labels, on the direct engine
    gap: bool = False  # whether the local engine also measures how far each rate is from its limit
    behaviour: str = ""  # a digest of the code and the decisions of a user's rules
    grid: dict[str, Any] = field(default_factory=dict, compare=False)  # what was swept to reach it

    def __hash__(self) -> int:
        return hash((self.problem.digest, self.rule, self.n))  # the rest seldom differs

    def __str__(self) -> str:
        values = ({"n": f"{self.n:.15g}"} if self.n else {}) | self.rule.settings
        listed = ", ".join(f"{key} = {value}" for key, value in values.items())
        return f"{self.rule} on {self.problem.name}" + (f" ({listed})" if listed else "")

    @cached_property
    def vote(self) -> Vote:
        vote = _vote(self.rule, self.problem.dim, self.problem.loss)
        return vote.on(vote.dim, self.n, vote.loss) if 0 < self.n < vote.k else vote

    @property
    def rules(self) -> tuple[Rule, ...]:
        return (self.rule, self.versus) if self.versus else (self.rule,)

    @property
    def rates(self) -> tuple[str, ...]:
        return self.rule.rate_names(self.problem)

    @property
    def manner(self) -> tuple[Any, ...]:
        """All that it is, but for its rule."""
        how = self.engine, self.fixed_counts, self.counted, self.gap
        return self.problem, self.n, self.versus, self.behaviour, *how

    def textbook_limit(self) -> Integral | None:
        """The limiting rates that the textbook gives this rule."""
        return _limit(self.problem, self.rule)


@lru_cache(maxsize=4096)
def _vote(rule: Rule, dim: int, loss: Loss | None) -> Vote:
    return rule.vote.on(dim, 0, loss)


@lru_cache(maxsize=4096)
def _limit(problem: Problem, rule: Rule) -> Integral | None:
    return rule.limit(problem)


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

    @property
    def of_excess(self) -> bool:
        return "excess" in self.watched

    def stream(self, *key: object) -> np.random.Generator:
        """Random numbers that depend on the seed and the key, and on nothing else."""
        return Generator(np.random.SFC64(np.frombuffer(digest(self.seed, *key), "<u4")))
