"""Section 5.2: the k-nearest-neighbour rule."""

from itertools import pairwise

import numpy as np

import theory
from montecarlo.claims.figures import nearest as figures
from montecarlo.claims.lab import Lab, is_flat, label
from montecarlo.claims.statement import Evidence, claim
from montecarlo.claims.verdicts import DIRECT_TOLERANCE, Reading, tolerance_for
from montecarlo.language import tr
from theory import Integral, knn_bound, knn_error
from theory.nearest import tangent

TITLE = "5.2 The k-nearest-neighbour rule"
SLOPES = {3: 1.315565, 5: 1.217549, 7: 1.173321, 9: 1.147271}


@claim
def knn_limit(lab: Lab) -> Evidence:
    r"""With two classes and $k$ odd, the limit is $P_k = \mathrm{E}[a_k(r)]$, where
    $a_k(r) = r + (1 - 2r) \Pr[\mathrm{Bin}(k, r) > k/2]$. For $c$ classes the votes are
    $\mathrm{Multinomial}(k, \eta)$.

    $k$ stays fixed as $N$ grows. A tied vote is split evenly among the tied classes.

    Compute $P_k$ by quadrature, and read the limit on both engines.
    """
    for problem in lab.problems("gaussians", "gaussians:classes=3,shift=1"):
        for k in (3, 9) if problem.classes == 2 else (4,) if problem.classes < 8 else (3,):
            limit = problem.expect(knn_error, k)
            for reading in lab.limit(problem, "knn", k=k, effect=limit.value - problem.bayes.value):
                yield reading.equals(limit, f"P_{k}")
    yield figures.convergence(lab, lab.problem("gaussians:d=4"), "knn-limit", k=3)


@claim
def knn_bounds(lab: Lab) -> Evidence:
    r"""$P^* \le P_k \le C_k(P^*) \le C_{k-2}(P^*) \le \ldots \le C_1(P^*) = 2P^*(1 - P^*)$,
    where $C_k$ is the least concave function above $a_k$ on $[0, \frac{1}{2}]$. Also
    $P_k \le P^* + 1/\sqrt{ke}$.

    Two classes, and $k$ odd.

    Hold the limit against each bound. Check that the bounds are nested, and the slopes of their
    straight parts.
    """
    problem, found = lab.problem("gaussians", two_classes=True), {}
    bayes = problem.bayes
    for k in (3, 9):
        effect = problem.expect(knn_error, k).value - bayes.value
        readings = lab.limit(problem, "knn", k=k, effect=effect)
        for reading in readings:
            yield reading.at_least(bayes, "P*")
            yield reading.at_most(Integral(knn_bound(bayes.value, k), 2 * bayes.accuracy), f"C_{k}")
        yield readings[0].at_most(float(theory.root_k_bound(bayes.value, k)), "P* + 1/√(ke)")
        found[k] = readings[0].estimate
    grid = np.linspace(0, 0.5, 2001)
    bounds = [knn_bound(grid, k) for k in range(1, 27, 2)]
    crossing = max(np.max(inner - outer) for outer, inner in pairwise(bounds))
    yield Reading(tr("greatest C_k − C_(k−2), for k up to 25"), crossing).at_most(0)
    difference = np.max(abs(bounds[0] - 2 * grid * (1 - grid)))
    yield Reading(tr("greatest distance of C_1 from 2P*(1 − P*)"), difference).equals(0)
    for k, slope in SLOPES.items():
        yield Reading(tr("slope of C_{k} at 0", k=k), tangent(k)[1], 1e-6).equals(slope)
    yield figures.bound_family(bayes.value, found)


@claim
def knn_even(lab: Lab) -> Evidence:
    r"""An even $k$ has the limit of $k - 1$.

    Two classes, and a tied vote is split evenly.

    Simulate $k = 2$ and $k = 4$, and compare with the formulas for $k = 1$ and $k = 3$.
    """
    problem = lab.problem("gaussians", two_classes=True)
    for k in (2, 4):
        below, above = (problem.expect(knn_error, odd) for odd in (k - 1, k + 1))
        for reading in lab.limit(problem, "knn", k=k, effect=below.value - above.value):
            yield reading.equals(below, f"P_{k - 1}")


@claim
def knn_consistent(lab: Lab) -> Evidence:
    r"""With $k \to \infty$ and $k/N \to 0$, the error tends to $P^*$.

    Nothing more is needed. That the error falls with $k$ and then rises at a fixed $N$ is no
    theorem, but it is typical.

    Take $k \approx \sqrt{N}$, and score the rule and the Bayes rule on the same queries.
    """
    problem = lab.problem("gaussians")
    sizes, results = [10**e for e in range(2, 7 if problem.dim <= 3 else 6)], []
    for n in sizes:
        k, queries = int(n**0.5) | 1, 4000 if problem.dim == 1 else 1500
        results += lab.sweep(problem, "knn", n, k=k, versus="bayes", repeats=40, queries=queries)
    last, bayes = results[-1].cell, problem.bayes.value
    tolerance = tolerance_for(problem.expect(theory.nn_error).value - bayes, DIRECT_TOLERANCE)
    exact = problem.dim == 1 and problem.classes == 2 and not is_flat(problem)
    settled = exact and theory.finite_knn_error(problem, last.n, last.k).value - bayes < tolerance
    excesses = [result.estimates["difference"] for result in results]
    yield Reading(label(last, "difference"), excesses[-1], tolerance, settled).equals(0)
    yield figures.against_k(lab, problem, sizes, excesses)
