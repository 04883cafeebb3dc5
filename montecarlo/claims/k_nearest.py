"""Section 5.2: the k-nearest-neighbour rule."""

from functools import partial
from itertools import pairwise

import numpy as np

import theory
from montecarlo.claims import witness
from montecarlo.claims.evidence import Evidence
from montecarlo.claims.figures import nearest as figures
from montecarlo.claims.figures import usual
from montecarlo.claims.lab import Lab
from montecarlo.claims.many_votes import excess_of_very_many, votes_among
from montecarlo.claims.statement import claim
from montecarlo.claims.verdicts import Reading, effect_between
from montecarlo.engines.cell import Cell
from montecarlo.engines.estimate import as_estimate, combined
from montecarlo.language import tr
from montecarlo.rules.knn import KNN
from theory import Integral, knn_bound, knn_error
from theory.nearest import tangent

TITLE = "5.2 The k-nearest-neighbour rule"
SLOPES = {3: 1.315565, 5: 1.217549, 7: 1.173321, 9: 1.147271}
RARER = np.linspace(0, 0.5, 5001)


@claim
def knn_limit(lab: Lab) -> Evidence:
    r"""With two classes and $k$ odd, the limit is $P_k = \mathrm{E}[a_k(r)]$, where
    $a_k(r) = r + (1 - 2r) \Pr[\mathrm{Bin}(k, r) > k/2]$. For $c$ classes the votes are
    $\mathrm{Multinomial}(k, \eta)$.

    $k$ stays fixed as $N$ grows. A tied vote is split evenly among the tied classes.

    Compute $P_k$ by quadrature, read the limit, and count the real rule's errors.
    """
    for problem in lab.problems("gaussians", "gaussians:classes=3,shift=1"):
        for k in (3, 9) if problem.classes == 2 else (4,) if problem.classes < 8 else (3,):
            limit = problem.expect(knn_error, k)
            effect = effect_between(limit, problem.bayes)
            for reading in lab.witnessed(problem, "knn", k=k, effect=effect):
                yield reading.equals(limit, f"P_{k}")
    caption = tr("One sample. A single neighbour follows every stray point, and 15 outvote them.")
    yield usual.regions(lab, "knn-regions", lab.own or "ripley", ("knn", "knn:k=15"), caption)
    yield partial(figures.convergence, lab, "gaussians:d=4", "knn-limit", k=3)


@claim
def knn_bounds(lab: Lab) -> Evidence:
    r"""$P^* \le P_k \le C_k(P^*) \le C_{k-2}(P^*) \le \ldots \le C_1(P^*) = 2P^*(1 - P^*)$,
    where $C_k$ is the least concave function above $a_k$ on $[0, \frac{1}{2}]$. Also
    $P_k \le P^* + 1/\sqrt{ke}$.

    Two classes, and $k$ odd.

    Hold the limit against each bound. Then simulate problems that attain $P^*$, and each part of
    $C_k$. No problem attains the last bound: it is the peak of Hoeffding's bound on $a_k - r$.
    """
    problem, found = lab.problem("gaussians", two_classes=True), {}
    bayes = problem.bayes
    for k in (3, 9):
        upper = Integral(knn_bound(bayes.value, k), 2 * bayes.accuracy)
        readings = lab.witnessed(problem, "knn", k=k, effect=effect_between(upper, bayes))
        for reading in readings:
            yield reading.at_least(bayes, "P*")
            yield reading.at_most(upper, f"C_{k}")
        yield readings[0].at_most(float(theory.root_k_bound(bayes.value, k)), "P* + 1/√(ke)")
        found[k] = readings[0].estimate
    if not lab.screening:
        yield from _attained(lab, 3)
        yield from _attained(lab, 9)
        yield from _shape_of_the_bounds()
    yield figures.bound_family(problem, found)


def _attained(lab: Lab, k: int) -> Evidence:
    """The straight part of C_k is attained by mixing r = 0 with the r where a_k(r)/r is greatest,
    and its curved part by one r everywhere."""
    inner = RARER[1:]
    r = inner[np.argmax(knn_error(np.c_[inner, 1 - inner], k) / inner)]
    straight = lab.load(f"two-level:first={1 - r:.4f}/{r:.4f},share=0.5")
    for problem in (straight, lab.load("flat:posterior=0.6/0.4")):
        bayes = problem.bayes.value
        bound = float(knn_bound(bayes, k))
        (reading,) = lab.limit(problem, "knn", k=k, engine="local", effect=bound - bayes)
        yield reading.equals(bound, f"C_{k}")
        yield reading.at_most(float(theory.root_k_bound(bayes, k)), "P* + 1/√(ke)")
    lowest = lab.load("cover-hart-lower")
    (reading,) = lab.limit(lowest, "knn", k=k, engine="local")
    yield reading.equals(lowest.bayes, "P*")
    hoeffding = np.max((1 - 2 * RARER) * np.exp(-2 * k * (0.5 - RARER) ** 2))
    peak = Reading(tr("peak of Hoeffding's bound, k = {k}", k=k), hoeffding, 1e-6)
    yield peak.equals(float(theory.root_k_bound(0, k)), "1/√(ke)")


def _shape_of_the_bounds() -> Evidence:
    bounds = [knn_bound(RARER, k) for k in range(1, 27, 2)]
    crossing = max(np.max(inner - outer) for outer, inner in pairwise(bounds))
    yield Reading(tr("greatest C_k − C_(k−2), for k up to 25"), crossing).at_most(0)
    difference = np.max(abs(bounds[0] - 2 * RARER * (1 - RARER)))
    yield Reading(tr("greatest distance of C_1 from 2P*(1 − P*)"), difference).equals(0)
    for k, slope in SLOPES.items():
        yield Reading(tr("slope of C_{k} at 0", k=k), tangent(k)[1], 1e-6).equals(slope)


@claim
def knn_even(lab: Lab) -> Evidence:
    r"""An even $k$ has the limit of $k - 1$.

    Two classes, and a tied vote is split evenly.

    Simulate $k = 2$ and $k = 4$, and compare with the formulas for $k = 1$ and $k = 3$.
    """
    problem = lab.problem("gaussians", two_classes=True)
    for k in (2, 4):
        below, above = (problem.expect(knn_error, odd) for odd in (k - 1, k + 1))
        for reading in lab.witnessed(problem, "knn", k=k, effect=effect_between(below, above)):
            yield reading.equals(below, f"P_{k - 1}")
    yield figures.even_votes()


@claim
def knn_consistent(lab: Lab) -> Evidence:
    r"""With $k \to \infty$ and $k/N \to 0$, the error tends to $P^*$.

    Nothing more is needed. That the error falls with $k$ and then rises at a fixed $N$ is no
    theorem, but it is typical.

    Take $k = N^{1/8}$ up to $N = 10^{96}$, drawing the votes from the classes' shares of the ball.
    The excess over $P^*$ must end below a fifth of what $k = 1000$ leaves. At $k = 25$, the real
    rule's counted errors must agree with votes drawn in that way.
    """
    problem = lab.problem("gaussians")
    yield excess_of_very_many(lab.bench, problem).equals(0)
    if not lab.screening:
        drawn = votes_among(lab.bench, problem, np.inf, 25, queries=2**15).excess
        counted = witness.in_closeups(lab.bench, Cell(problem, KNN(25)), "error")
        yield counted.equals(
            combined([1, 1], [as_estimate(problem.bayes), drawn]), tr("drawn votes")
        )
    yield partial(figures.against_k, lab, problem)
