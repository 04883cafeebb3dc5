"""How far a classifier is from the best possible, on a user's own data."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from montecarlo.brackets import bounds, crossfit
from montecarlo.brackets.bounds import CLEAR, mean_of, rate_of
from montecarlo.brackets.crossfit import Pilot
from montecarlo.brackets.data import Data, prepared
from montecarlo.brackets.result import Bracket
from montecarlo.limits import cores, whole
from montecarlo.sweeps.named_rules import named_rule
from theory import Array, cover_hart_inverse, machine

__all__ = ["Bracket", "bracket"]


def bracket(
    x: Any,
    y: Any,
    *,
    drop: Sequence[Any] | str = (),
    group: Any = None,
    rule: Any = None,
    seed: int = 0,
    jobs: int | None = None,
    progress: Callable[[float, int, str], object] = lambda done, total, doing: None,
) -> Bracket:
    """Bounds on the Bayes error of a table: an array, a DataFrame or a file.

    `y` and `group` are values for the rows, or name a column. `rule` is cross-validated too.
    """
    own = None if rule is None else named_rule(rule).made({})
    rng, steps = np.random.default_rng(whole("seed", seed)), crossfit.STEPS + 2
    progress(0, steps, "reading the table")
    data = prepared(x, y, [drop] if isinstance(drop, str) else drop, group, rng)
    models_seed = int(rng.integers(2**30))
    with machine.using(cores(jobs)):
        if own is not None:  # first, so that a fault in it shows at once
            progress(0.5, steps, "cross-validating your rule")
            decided = crossfit.decisions(own, data, models_seed)
        pilots = crossfit.pilots(data, models_seed, jobs, lambda i, s: progress(i + 1, steps, s))
        progress(steps - 1, steps, "bounding the regret")
        found = replace(_bracket(data, pilots, rng), grouped=group is not None, seed=seed)
    if own is None:
        return found
    return _beside(found, rule if isinstance(rule, str) else str(own), decided, pilots[0], data)


def _bracket(data: Data, pilots: list[Pilot], rng: np.random.Generator) -> Bracket:
    full, y, groups, classes = pilots[0], data.y, data.groups, len(data.classes)
    wrong = [each.posterior.argmax(axis=1) != y[: len(each.nearest)] for each in pilots]
    rates = [rate_of(each, groups) for each in wrong]
    error, nn = rates[0], rate_of(full.nearest != y, groups)
    to_gain, falling = bounds.still_to_gain(pilots, wrong, groups)
    skill, earlier = (bounds.skill(each, y, groups) for each in pilots[:2])
    signal = skill.value > CLEAR * skill.se
    # If most of the skill came in the last step, nothing tells where the curve will end.
    taking_off = signal and earlier.value < skill.value / 2
    left = to_gain / 3  # of an excess that falls as 1/N, after a fourfold step
    learning = taking_off or (falling and left > error.se)
    lower = bounds.floor_of(data, full, rng) - to_gain if signal and not taking_off else 0
    lower = float(np.clip(lower, 0, error.low))
    estimate = max(error.value - left, lower)
    return Bracket(
        n=len(y),
        features=sum(column.values is not None for column in data.columns),
        classes=classes,
        lower=lower,
        upper=error.high,
        estimate=estimate if signal and not learning else None,
        still_learning=learning,
        signal=signal,
        chance=float(1 - np.bincount(y).max() / len(y)),
        curve={each.trained_on: rate for each, rate in zip(pilots[::-1], rates[::-1], strict=True)},
        nn=nn,
        cover_hart=(float(cover_hart_inverse(min(nn.low, 1 - 1 / classes), classes)), nn.high),
        columns=[(column.name, column.treatment) for column in data.columns],
        notes=data.notes,
    )


def _beside(found: Bracket, name: str, decided: Array, pilot: Pilot, data: Data) -> Bracket:
    """A rule that clearly beats the pilot shows that the lower end's assumption fails."""
    wrong = decided != data.y
    found = replace(found, rule=name, rule_error=(error := rate_of(wrong, data.groups)))
    lead = mean_of((pilot.posterior.argmax(axis=1) != data.y) - wrong.astype(float), data.groups)
    if lead.value <= CLEAR * lead.se or error.high > found.upper:
        return found
    return replace(found, lower=0.0, upper=error.high, estimate=None, signal=True, outdone=True)
