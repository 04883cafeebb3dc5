"""Fisher's discriminant."""

from typing import Annotated, Any, Literal

import numpy as np

from montecarlo.rules.linear import Linear, from_first_point
from montecarlo.rules.parameters import Parameter
from theory import Array, Problem
from theory.linear import fisher_machine, population_fisher

Threshold = Literal["prior", "midpoint", "mean"]


class Fisher(Linear):
    """Fisher's discriminant, w = S_w⁻¹(m₁ − m₂); a linear machine for more than two classes."""

    name = "fisher"
    binary = False

    threshold: Annotated[Threshold, Parameter("Where Fisher's rule cuts.")] = "prior"

    def train_all(self, x: Array, y: Array, classes: int) -> dict[str, Any]:
        origin, columns = from_first_point(x)
        members = (y[:, None, :] == np.arange(classes)[:, None]).astype(float)
        counts = members.sum(axis=-1)
        means = members @ columns.mT / np.maximum(counts, 1)[..., None]
        residuals = columns - means.mT @ members
        freedom = np.maximum(y.shape[1] - np.count_nonzero(counts, axis=1), 1)
        within = residuals @ residuals.mT / freedom[:, None, None]
        a = fisher_machine(counts / y.shape[1], means, within, self.threshold)
        a[..., 0] -= np.sum(a[..., 1:] * origin[:, None], axis=-1)
        return {"weights": a[:, 0] - a[:, 1] if classes == 2 else a}

    def population(self, problem: Problem) -> Array:
        return population_fisher(problem.as_labelled, self.threshold)
