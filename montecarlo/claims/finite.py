"""Finite samples: the gap's constant, the best k and the best weights, and leaving one out."""

from functools import partial

import numpy as np

from montecarlo import neighbours
from montecarlo.claims import bias
from montecarlo.claims.evidence import Evidence, Figure
from montecarlo.claims.figures import usual
from montecarlo.claims.figures import variations as figures
from montecarlo.claims.gaps import gap_ratio, gaps_for_a_rate, measured_gaps
from montecarlo.claims.lab import Lab
from montecarlo.claims.statement import example
from montecarlo.claims.verdicts import Check, Reading, Tolerance
from montecarlo.claims.witness import COUNTING
from montecarlo.engines.cell import Scores
from montecarlo.engines.estimate import Estimate, combined
from montecarlo.engines.local import votes
from montecarlo.engines.local.surroundings import Surroundings
from montecarlo.language import power, tr
from montecarlo.rules import voting
from montecarlo.rules.vote import Vote
from montecarlo.sweeps.grid import cells_of
from theory import Array, Problem, nn_error
from theory import best_k as formulas
from theory.nearest import gaussian_gap, leave_one_out_bound, triangular_gap, triangular_nn_error
from theory.weights import samworth_total

TITLE = "Finite samples"
UNEVEN, SHIFT, PRIOR = "gaussians:priors=0.75/0.25", 2, 0.75
# The excess's next term is smaller by N^(−2/5), which falls 15-fold from one size to the other.
SMALL, LARGE, FALL = 10**6, 10**9, 15


@example
def nn_constant(lab: Lab) -> Evidence:
    r"""For a fixed odd $k$, $P_N = P_k + c_2 N^{-2/d} + \ldots$, where $c_2$ is an integral of
    $f^{1 - 2/d} (\nabla^2 p + 2 \nabla p \cdot \nabla \ln f)$, with a further term from each edge
    of the support. For unit Gaussians 2 apart in 4 dimensions it is 0.2338 at $k = 1$ and 0.1922 at
    $k = 3$. On the triangular problem in 3 dimensions the edges give all of it, 0.2041.

    Two classes, with a smooth density $f$ and posterior $p$. For Gaussians, $d \ge 3$.

    Measure the gap on the local engine, and divide it by that term. On whole samples, the counted
    error must be the limit plus the measured gap.
    """
    sizes = [10**8, 10**16]
    for problem, k, term, value, queries in (
        ("gaussians:d=4", 1, partial(gaussian_gap, d=4, shift=2, k=1), 0.2338, 50_000),
        ("gaussians:d=4", 3, partial(gaussian_gap, d=4, shift=2, k=3), 0.1922, 50_000),
        ("triangular:d=3", 1, partial(triangular_gap, d=3), 0.2041, 1_200_000),
    ):
        name = f"{problem}, k = {k}"
        gaps = gaps_for_a_rate(lab, problem, sizes, queries, k=k)
        yield gap_ratio(name, sizes, gaps, term(sizes), effect=0.4).equals(1)
        yield Reading(f"{name}: c₂", float(term(1)), 5e-5).equals(value)
    for reading in lab.witness(problem := "gaussians:d=4", "knn"):
        yield reading.equals(lab.load(problem).expect(nn_error), "P")
    yield partial(_gap_and_its_term, lab)


def _gap_and_its_term(lab: Lab) -> Figure:
    sizes = [10**e for e in range(2, 9)]
    gaps = measured_gaps(lab, "gaussians:d=4", sizes, repeats=2, queries=10_000)
    term = {"$c_2 N^{-2/d}$": partial(gaussian_gap, d=4, shift=2)}
    caption = tr("1-NN on Gaussians in 4 dimensions: the gap to the limit, and its leading term.")
    axis = {"yscale": "log", "ylabel": tr("distance from the limit")}
    found = dict(zip(sizes, gaps, strict=True))
    return usual.against_n("nn-constant", caption, term, found, (50, 2e8), **axis)


@example
def best_k(lab: Lab) -> Evidence:
    r"""When $k \to \infty$ and $k/N \to 0$, the excess of $k$-NN over $P^*$ is about
    $B_1/k + B_2 (k/N)^{4/d}$. It is least at
    $k^\circ = (d B_1 / 4 B_2)^{d/(d + 4)} N^{4/(d + 4)}$.

    Two classes with smooth densities. $B_1$ and $B_2$ are integrals over the Bayes boundary. For
    Gaussians 2 apart on the line, with priors ¾ and ¼, they are 0.090104 and 0.179028.

    Measure the excess at $k^\circ$, and at half and twice that, with queries spread over the band
    where the vote is close. At a small $N$, the real rule's counted errors must agree with the
    local engine.
    """
    constants = formulas.gaussian_constants(SHIFT, PRIOR)
    for name, found, value in zip(("B₁", "B₂"), constants, (0.090104, 0.179028), strict=True):
        yield Reading(name, found, 1e-6).equals(value)
    ratios, excesses = {}, {}
    for times in (0.5, 1, 2):
        for n in (SMALL, LARGE):
            k = _odd(times * formulas.best_k(constants, n))
            excesses[n, k] = _excess(lab, "knn", n, k)
            ratios[n] = combined([1 / formulas.knn_excess(constants, k, n)], [excesses[n, k]])
        name = tr("excess ÷ formula, at {times}k° and N = {n}", times=times, n=power(LARGE))
        yield _converged(name, ratios, Tolerance.of(0, 1)).equals(1)
    k = _odd(formulas.best_k(constants, LARGE))
    below, above = (_excess(lab, "knn", LARGE, _odd(k * np.exp(step))) for step in (-0.05, 0.05))
    slope = combined(np.array([-10, 10]) / excesses[LARGE, k].value, [below, above])
    yield Reading(tr("slope of log excess against log k, at k°"), slope, 0.05).equals(0)
    yield _counted(lab, "knn:k=27")
    yield figures.excess_against_k(constants, excesses)


@example
def best_weights(lab: Lab) -> Evidence:
    r"""The best weights by rank are $w_i = (1 + d/2 - d \alpha_i / 2 k^{2/d}) / k$, where
    $\alpha_i = i^{1 + 2/d} - (i - 1)^{1 + 2/d}$ and
    $k = (\frac{2(d + 4)}{d + 2})^{d/(d + 4)} k^\circ$. Their excess is
    $4^{-d/(d + 4)} (\frac{2d + 4}{d + 4})^{(2d + 4)/(d + 4)}$ times that of $k^\circ$-NN: 0.943,
    0.924 and 0.919 for $d$ = 1, 2 and 4.

    As for `best-k`.

    Measure both excesses on the line. In each dimension, put the weights into the expansion of the
    excess. At a small $N$, the real rule's counted errors must agree with the local engine.
    """
    constants, ratios = formulas.gaussian_constants(SHIFT, PRIOR), {}
    for n in (SMALL, LARGE):
        k = formulas.best_k(constants, n)
        plain = _excess(lab, "knn", n, _odd(k))
        best = _excess(lab, "knn:weights=samworth", n, int(k * formulas.best_weights_reach(1)))
        ratios[n] = _ratio(best, plain)
    name = tr("excess ÷ that of the best k, N = {n}", n=power(LARGE))
    stated = formulas.best_weights_ratio(1)
    yield _converged(name, ratios, Tolerance.of(1 - stated, 1)).equals(stated)
    for d in (1, 2, 4):
        n = (10**4 / formulas.best_k(constants, 1, d)) ** (1 + d / 4)  # at which k° is 10⁴
        k = int(10**4 * formulas.best_weights_reach(d))
        weights = np.diff(samworth_total(np.arange(k + 1), k, d))
        ratio = formulas.weighted_excess(constants, weights, n, d) / formulas.knn_excess(
            constants, 10**4, n, d
        )
        name = tr("the ratio by the expansion, d = {d}", d=d)
        yield Reading(name, float(ratio), 1e-5).equals(formulas.best_weights_ratio(d))
    yield _counted(lab, "knn:weights=samworth,k=35")
    yield figures.best_weights()


def _odd(k: float) -> int:
    return int(k) | 1


def _ratio(top: Estimate, bottom: Estimate) -> Estimate:
    ratio = top.value / bottom.value
    return combined([1 / bottom.value, -ratio / bottom.value, ratio], [top, bottom, Estimate(1)])


def _converged(name: str, ratios: dict[int, Estimate], tolerance: Tolerance) -> Reading:
    return Reading(
        name, ratios[LARGE], tolerance, bias.from_two_sizes(ratios[SMALL], ratios[LARGE], FALL)
    )


def _excess(lab: Lab, rule: str, n: int, k: int) -> Estimate:
    """From evenly spaced queries over the band where a vote can go wrong, shifted at random. It
    reaches 10 standard deviations each way, each 1/√k, of which the bias takes at most 3."""
    problem, rng = lab.load(UNEVEN), lab.rng("excess", rule, n, k)
    (cell,), width = cells_of(problem, rule, n=n, k=k), 20 / np.sqrt(k)
    draws, count = 24, 200
    steps = (np.arange(count) + rng.random((draws, 1))) / count - 0.5
    x = (formulas.gaussian_boundary(SHIFT, PRIOR) + width * steps).reshape(-1, 1)
    around = Surroundings(problem.mixture, n, x, rng)
    (chances,) = votes.decisions(around, [cell])
    eta = around.posterior
    regrets = np.sum(chances * (eta.max(axis=1, keepdims=True) - eta), axis=1)
    return Estimate.mean(
        width * (np.exp(around.log_density) * regrets).reshape(draws, -1).mean(axis=1)
    )


def _counted(lab: Lab, rule: str) -> Check:
    """The witness, at N = 100, where the excess is large enough to count."""
    (simulated,) = lab.errors(UNEVEN, rule, 100, engine="local", se=5e-4)
    counted = lab.read(UNEVEN, rule, 100, counted=True, tolerance=COUNTING)
    return counted.equals(simulated, tr("local engine"))


@example
def leave_one_out(lab: Lab) -> Evidence:
    r"""The leave-one-out error $\hat L$ is unbiased for the error at $N - 1$, and
    $\mathrm{E}(\hat L - L_N)^2 \le (6k + 1)/N$, where $L_N$ is that sample's own error.

    The points are independent. The bound has slack: with the posterior 0.8 on a line and $k = 1$,
    $N$ times the mean square is 0.31.

    Leave one out of many samples of 4 points, and compare with the exact error at 3. For the mean
    square, work out each sample's own error from the lengths of its cells.
    """
    small, flat, n = lab.load("triangular"), lab.load("flat"), 200
    exact = triangular_nn_error([3, 4])

    def unbiased(_: int, rng: np.random.Generator) -> Scores:
        return {"error": _left_out(small, 4, 2**14, rng)[0]}

    def both(samples: int, rng: np.random.Generator) -> tuple[Array, Array]:
        estimates, x, y = _left_out(flat, n, samples, rng)
        order = np.argsort(x)
        x, y = np.take_along_axis(x, order, 1), np.take_along_axis(y, order, 1)
        lengths = np.diff((x[:, 1:] + x[:, :-1]) / 2, prepend=0, append=1)
        return estimates, np.sum(lengths * np.where(y, 0.8, 0.2), axis=1)

    def square(_: int, rng: np.random.Generator) -> Scores:
        return {"error": n * np.subtract(*both(512, rng)) ** 2}

    tolerance = Tolerance.of(exact[0] - exact[1], 1).at(0)
    mean = lab.bench.average("left out", unbiased, "error", lambda _: tolerance / 10)
    yield Reading(tr("mean leave-one-out error, N = 4"), mean, tolerance).equals(exact[0], "P_3")
    spread = lab.bench.average("left out, squared", square, "error", lambda _: 0.002)
    reading = Reading(tr("N times the mean square, N = {n}", n=n), spread, 0.02)
    yield reading.at_most(n * leave_one_out_bound(n, 1), "6k + 1")
    yield reading.equals(0.31)
    yield figures.left_out(*both(200, lab.rng("left out, drawn")))


def _left_out(
    problem: Problem, n: int, samples: int, rng: np.random.Generator
) -> tuple[Array, Array, Array]:
    """Each sample's leave-one-out error by 1-NN, and its points and labels."""
    x, y = problem.sample(n * samples, rng)
    index, keys = neighbours.Index(x, samples), voting.fresh_keys(len(y), rng)
    wrong = voting.decide(index, y, None, Vote(), keys) != y
    return wrong.reshape(samples, n).mean(axis=1), x.reshape(samples, n), y.reshape(samples, n)
