"""A rule's distance from its limit, and that over its leading term."""

from typing import Any

from montecarlo.claims import bias
from montecarlo.claims.lab import Lab
from montecarlo.claims.verdicts import Reading, Tolerance
from montecarlo.engines.estimate import Estimate, combined
from montecarlo.language import power, tr
from theory import Array


def measured_gaps(lab: Lab, problem: str, sizes: list[int], **work: Any) -> list[Estimate]:
    """P_N − P at each size, which the local engine measures with no formula."""
    runs = lab.sweep(
        problem, "knn", sizes, engine="local", gap=True, watched=("error_gap",), **work
    )
    return [run.estimates["error_gap"] for run in runs]


def gaps_for_a_rate(
    lab: Lab, problem: str, sizes: list[int], queries: int, **rule: Any
) -> list[Estimate]:
    """The smallest size only bounds the bias, in which it has a hundredth of the weight."""
    first = measured_gaps(lab, problem, sizes[:1], repeats=2, queries=queries // 16, **rule)
    return first + measured_gaps(lab, problem, sizes[1:], repeats=2, queries=queries, **rule)


def gap_ratio(
    problem: str, sizes: list[int], gaps: list[Estimate], leading: Array, effect: float = 1
) -> Reading:
    """The gap over its leading term, at two sizes between which the next term falls 100-fold."""
    small, large = (combined([1 / term], [gap]) for gap, term in zip(gaps, leading, strict=True))
    name = tr("{problem}: gap ÷ leading term, N = {n}", problem=problem, n=power(sizes[1]))
    return Reading(name, large, Tolerance.of(effect, 1), bias.from_two_sizes(small, large, 100))
