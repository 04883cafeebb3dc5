"""The true limit of a practical editing procedure, on any problem with two classes.

In the limit the posterior is constant around a query, so the procedure errs at the rate E[h(r)],
where h(r) is its error when the rarer class has posterior r everywhere. h has no closed form, but
depends only on the procedure and the dimension, so it can be measured once on flat problems.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import CubicSpline

from montecarlo.engines.cell import Cell
from montecarlo.engines.choice import with_engine
from montecarlo.engines.estimate import Estimate, combined
from montecarlo.sweeps.grid import cells_of, precision_of
from montecarlo.sweeps.runner import results
from montecarlo.sweeps.workers import workers
from theory import Array, InputError, Problem, bayes_error, load_problem
from theory.linear import check_two_classes
from theory.problems.builtin import flat

NODES = np.arange(1, 10) / 20
WIDEST_MARGIN = 0.3


class Interior(Problem):
    """A flat problem that is queried only well inside its cube, where no edge is felt."""

    def __init__(self, r: float, d: int, margin: float) -> None:
        super().__init__(f"flat:posterior={1 - r:g}/{r:g},d={d}", flat((1 - r, r), d).law)
        self._margin, self.digest = margin, f"{self.digest}-{margin}"

    def queries(self, n: int, rng: np.random.Generator) -> Array:
        return rng.uniform(self._margin, 1 - self._margin, (self.dim, n)).T


@dataclass(frozen=True)
class ErrorCurve:
    """h at each of `nodes`, with a spline between them."""

    d: int
    nodes: Array
    errors: list[Estimate]

    @classmethod
    def measure(
        cls,
        rule: str,
        d: int,
        n: int = 100_000,
        se: float = 3e-4,
        seed: int = 0,
        jobs: int | None = None,
        **options: Any,
    ) -> ErrorCurve:
        """Simulate `holdout`, `wilson` or `multiedit` with these options, in d dimensions."""
        precision = precision_of(se, None, None, seed)
        if len(found := cells_of(flat(d=d), rule, n=n, **options)) > 1:
            raise InputError("a curve is for one rule, with one value of each option")
        cell = with_engine(found[0], "direct", precision)
        cells = [replace(cell, problem=Interior(r, d, margin_for(cell))) for r in NODES]
        with workers(jobs) as pool:
            measured = results(cells, precision, pool)
        return cls(d, NODES, [measured[each].error for each in cells])

    def __call__(self, r: ArrayLike) -> Array:
        """h(r), for r from 0 to ½."""
        return _basis(self.nodes, np.asarray(r, float)) @ self._coefficients

    def predict(self, problem: Problem | str) -> Estimate:
        """The procedure's limit E[h(r)]. Its standard error includes the spline's own error."""
        problem = load_problem(problem)
        check_two_classes(problem.classes, "an error curve")
        if problem.dim != self.d:
            raise InputError(
                f"this curve is for d = {self.d}, and {problem.name} has {problem.dim}"
            )
        fine, accuracy = problem.expect(lambda eta: _basis(self.nodes, bayes_error(eta)))
        coarse = problem.expect(lambda eta: _basis(self.nodes[1::2], bayes_error(eta))).value
        # A spline's error falls 16-fold when its nodes are doubled; allow for only 4-fold.
        bending = abs(fine @ self._coefficients - coarse @ self._coefficients[::2]) / 3
        return combined([1, *fine[1:]], [Estimate(fine[0], bending + accuracy), *self.errors])

    @property
    def _coefficients(self) -> Array:
        return np.array([1, *(error.value for error in self.errors)])


def _basis(nodes: Array, r: Array) -> Array:
    """h(r) as a linear function of (1, h at each node).

    h = r + (1 − 2r)w, where w is the chance of deciding the rarer class. It is w that is
    interpolated: it is 0 at r = 0, and by symmetry passes straight through ½ at r = ½.
    """
    w = np.zeros((len(nodes) + 2, len(nodes) + 1))
    w[1:-1] = np.c_[-nodes, np.eye(len(nodes))] / (1 - 2 * nodes[:, None])
    w[-1, 0] = 0.5
    spline = CubicSpline(np.r_[0, nodes, 0.5], w, bc_type=("not-a-knot", "natural"))
    basis = (1 - 2 * r[..., None]) * spline(r)
    basis[..., 0] += r
    return basis


def margin_for(cell: Cell) -> float:
    """Several times the distance over which a judgement, and then a query, can reach."""
    vote, sparsest = cell.vote, cell.rule.fewest_judges(cell.n)
    margin = 2 * (vote.rounds + 1) * ((vote.k + 1) / sparsest) ** (1 / cell.problem.dim)
    if margin > WIDEST_MARGIN:
        needed = cell.n * (margin / WIDEST_MARGIN) ** cell.problem.dim
        raise InputError(f"to stay clear of the cube's edges, this needs n of about {needed:.1g}")
    return margin
