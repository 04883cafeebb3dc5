"""Section 5.1: the nearest-neighbour rule."""

from functools import partial
from itertools import product
from typing import Any

import numpy as np

import montecarlo as mc
import theory
from montecarlo import neighbours
from montecarlo.claims import bias
from montecarlo.claims.evidence import Evidence, Note
from montecarlo.claims.figures import nearest as figures
from montecarlo.claims.figures import usual
from montecarlo.claims.gaps import gap_ratio, gaps_for_a_rate, measured_gaps
from montecarlo.claims.lab import Lab
from montecarlo.claims.statement import claim, example
from montecarlo.claims.verdicts import (
    DIRECT_TOLERANCE,
    LOCAL_TOLERANCE,
    Reading,
    Tolerance,
    effect_between,
)
from montecarlo.engines.estimate import Estimate, log_slope
from montecarlo.language import power, tr
from theory.boundary import bisector_pieces
from theory.nearest import (
    gap_exponent,
    gaussian_gap,
    too_few_in_ball,
    triangular_gap,
    triangular_nn_error,
)

TITLE = "5.1 The nearest-neighbour rule"


@claim
def nn_convergence(lab: Lab) -> Evidence:
    r"""A ball of mass $P_S$ about $x$ stays empty with probability $(1 - P_S)^N$. So the nearest
    neighbour tends to $x$, and so does the $k$-th for any fixed $k$.

    The points are independent, and every ball about $x$ has some mass.

    Fix a ball of mass about ¼, and measure its mass on many points. Then count how often the $k$-th
    neighbour in a sample of $N$ lies outside it.
    """
    problem, rng = lab.problem("gaussians:d=2"), lab.rng("nn-convergence")
    centre = problem.sample(1, rng)[0]
    distances = np.linalg.norm(problem.sample(10**4, rng)[0] - centre, axis=1)
    radii, counts = np.unique(distances, return_counts=True)  # at an atom the mass jumps
    radius = radii[np.argmin(abs(counts.cumsum() - 2500))]

    def outside(block: int) -> dict[tuple[int, int], float]:
        """By (N, k), in the samples that a block of points makes; (1, 1) is for a single point."""
        x = problem.sample(12_000, lab.rng("nn-convergence", block))[0]
        far = np.linalg.norm(x - centre, axis=1) > radius
        found = {(1, 1): far.mean()}
        for n in (5, 10) if block >= 10 else (3, 5, 10, 15, 20, 30):  # the rest are for the figure
            rows = neighbours.Index(x, len(x) // n).nearest(centre.repeat(len(x) // n, axis=0), 3)
            found |= {(n, k): far[rows[:, k - 1]].mean() for k in (1, 3)}
        return found

    blocks = list(lab.bench.pool.executor.map(outside, range(200)))
    shares = {key: Estimate.mean([b[key] for b in blocks if key in b]) for key in blocks[0]}
    beyond = shares.pop((1, 1))
    for n, k in product((5, 10), (1, 3)):
        chance, moved = too_few_in_ball(1 - beyond.value + np.array([0, beyond.se]), n, k)
        name = tr("neighbour {k} of N = {n} is outside the ball", k=k, n=n)
        tolerance = Tolerance.of(min(chance, 1 - chance), 0.01)
        yield Reading(name, shares[n, k], tolerance).equals(Estimate(chance, chance - moved))
    yield figures.empty_ball(1 - beyond.value, shares)


@example
def nn_randomised(lab: Lab) -> Evidence:
    r"""In the limit the rule decides class $i$ with probability $\eta_i(x)$, where the Bayes rule
    always takes the largest. At $\eta = (0.5, 0.3, 0.2)$ they err 0.62 and 0.5.

    The posterior is continuous. Here it is constant, so a finite sample has no bias.

    Count the rule's decisions on independent samples, and score both rules.
    """
    problem, rng = lab.load("flat:posterior=0.5/0.3/0.2"), lab.rng("nn-randomised")
    rules = (mc.KNN(jobs=1).fit(*problem.sample(10**4, rng)) for _ in range(200))
    decisions = np.array([rule.predict(problem.queries(10**4, rng)) for rule in rules])
    shares = [Estimate.mean(np.mean(decisions == i, axis=1)) for i in range(problem.classes)]
    for i, (share, eta) in enumerate(zip(shares, problem.mixture.priors, strict=True)):
        yield Reading(tr("share of decisions for class {i}", i=i + 1), share, 0.005).equals(eta)
    for reading in lab.witnessed(problem, "knn", effect=0.12):
        yield reading.equals(0.62)
    yield lab.read(problem, "bayes", 1000, counted=True).equals(0.5)
    yield Reading("P", problem.expect(theory.nn_error)).equals(0.62)
    yield Reading("P*", problem.bayes).equals(0.5)
    yield figures.randomised(problem.mixture.priors, shares)


@claim
def nn_limit(lab: Lab) -> Evidence:
    r"""As $N \to \infty$ the error tends to $P = \mathrm{E}[1 - \sum_i \eta_i^2]$.

    The classes have densities, and the sample is drawn independently from them.

    Compute $P$ by quadrature. Simulate on the local engine, at an $N$ so large that little bias is
    left, and count the real rule's errors on whole samples.
    """
    for problem in lab.problems("gaussians", "ripley"):
        limit = problem.expect(theory.nn_error)
        for reading in lab.witnessed(problem, "knn", effect=effect_between(limit, problem.bayes)):
            yield reading.equals(limit, "P")
    yield partial(figures.convergence, lab, problem, "nn-limit")
    if not lab.own:
        yield partial(figures.convergence, lab, "fukunaga-ii", "nn-limit-8d")
        million, huge = measured_gaps(lab, "fukunaga-ii", [10**6, 10**12], se=2e-5)
        finding = tr(
            "The limit can be very far away. In 8 dimensions (Fukunaga's I-I), 1-NN is still"
            " {million:.4f} above it at a million points, and {huge:.5f} above it at 10¹² (standard"
            " errors at most {se:.5f}).",
            million=million.value,
            huge=huge.value,
            se=max(million.se, huge.se),
        )
        yield Note(finding, headline=True)


@claim
def cover_hart(lab: Lab) -> Evidence:
    r"""$P^* \le P \le P^* (2 - \frac{c}{c - 1} P^*)$, for any number of classes $c$.

    This is about the limit: at finite $N$ a correct simulation may lie above the bound.

    Read the limit, and hold it against both bounds. Slack proves nothing, so then simulate problems
    with as many classes that attain each bound.
    """
    examples, found = ("gaussians", "ripley", "gaussians:classes=3", "gaussians:classes=10"), {}
    for problem in lab.problems(*examples):
        bayes = problem.bayes
        upper = theory.Integral(theory.cover_hart(bayes.value, problem.classes), 2 * bayes.accuracy)
        effect = effect_between(upper, bayes)
        readings = lab.limit(problem, "knn", effect=effect, engine="local")
        readings += lab.witness(problem, "knn")
        for reading in readings:
            yield reading.at_least(bayes, "P*")
            yield reading.at_most(upper, tr("upper bound"))
        found[problem] = readings[0].estimate
    for c in () if lab.screening else sorted({problem.classes for problem in found}):
        yield from _attained(lab, "lower", c, 0.2, engine="local")
        yield from _attained(lab, "upper", c, 0.02, engine="local")
        yield from _attained(lab, "upper", c, 0.4, engine="local")
    ratio = max(
        (e.value / p.bayes.value for p, e in found.items() if p.bayes.value > 1e-9), default=1
    )
    text = tr(
        "At the largest N, 1-NN errs at most {ratio:.2f} times the Bayes error here.", ratio=ratio
    )
    yield Note(text, headline=bool(lab.own))
    yield figures.cover_hart_region(found)


def _attained(lab: Lab, side: str, c: int, bayes: float, engine: str = "auto") -> Evidence:
    """One bound, from both sides, on the problem that attains it."""
    problem = lab.load(f"cover-hart-{side}:c={c},bayes={bayes}")
    lower = problem.bayes.value
    upper = float(theory.cover_hart(lower, c))
    readings = lab.limit(problem, "knn", effect=upper - lower, engine=engine)
    for reading in readings + (lab.witness(problem, "knn") if engine == "auto" else []):
        yield reading.equals(*((lower, "P*") if side == "lower" else (upper, tr("upper bound"))))


@example
def cover_hart_lower_tight(lab: Lab) -> Evidence:
    r"""$P = P^*$ when at each $x$ one class has all the posterior, or all have $1/c$.

    The posterior takes only those two forms.

    Simulate problems built that way, with 2 and 10 classes.
    """
    yield from _attained(lab, "lower", 2, 0.2)
    yield from _attained(lab, "lower", 10, 0.3)
    caption = tr("Every point is either certain or a pure guess.")
    yield usual.picture("cover-hart-lower-tight", "cover-hart-lower", caption)


@example
def cover_hart_upper_tight(lab: Lab) -> Evidence:
    r"""The constant posterior $(1 - P^*, \frac{P^*}{c - 1}, \ldots)$ attains the upper bound.

    The posterior is the same everywhere.

    Simulate it with 2, 3 and 10 classes, at $P^* = 0.2$.
    """
    for c in (2, 3, 10):
        yield from _attained(lab, "upper", c, 0.2)
    caption = tr("One posterior everywhere, with the rest shared evenly between two classes.")
    yield usual.picture("cover-hart-upper-tight", "cover-hart-upper:c=3", caption)


@example
def nn_boundary(lab: Lab) -> Evidence:
    r"""The boundary is made of pieces of perpendicular bisectors. In the chapter's example 1,
    3 points against 4 allow 12, and 9 are used.

    A = (1, 0), (0, 1), (0, −1) and B = (0, 0), (0, 2), (0, −2), (−2, 0), with Euclidean distance.

    Cut each bisector down by geometry. Separately, scatter a million queries over the plane: a
    bisector is used if its pair are the two nearest points to some query.
    """
    x = np.array([(1, 0), (0, 1), (0, -1), (0, 0), (0, 2), (0, -2), (-2, 0)], float)
    y = np.array([0, 0, 0, 1, 1, 1, 1])
    pieces = bisector_pieces(x, y)
    pairs = np.sort(
        neighbours.Index(x).nearest(lab.rng("nn-boundary").standard_cauchy((10**6, 2)), 2)
    )
    codes = np.unique(pairs[y[pairs[:, 0]] != y[pairs[:, 1]]] @ [len(x), 1])
    met = {divmod(int(code), len(x)) for code in codes}
    yield Reading(tr("bisectors used, by geometry"), len(pieces)).equals(9)
    yield Reading(tr("bisectors met by the queries"), len(met)).equals(9)
    yield Reading(tr("pairs on which the two differ"), len(met ^ pieces.keys())).equals(0)
    unused = sorted(set(product(range(3), range(3, 7))) - pieces.keys())
    names = ["–".join(f"({a:g}, {b:g})".replace("-", "−") for a, b in x[[i, j]]) for i, j in unused]
    yield Note(tr("The pairs that go unused are {pairs}.", pairs="; ".join(names)))
    yield figures.boundary(x, y, pieces)


@example
def shared_interval(lab: Lab) -> Evidence:
    r"""In the chapter's example 2, $P^* = s$ and $P = s$.

    Equal priors. Class $i$ has density 1 on $[0, \frac{cs}{c - 1}]$ and on
    $[i, i + 1 - \frac{cs}{c - 1}]$, for $0 \le s \le \frac{c - 1}{c}$.

    Integrate the Bayes error, and simulate 1-NN.
    """
    for c, s in ((3, 0.2), (5, 0.5)):
        problem = lab.load(f"shared-interval:c={c},s={s}")
        yield Reading(f"{problem.name}: P*", problem.bayes).equals(s, "s")
        for reading in lab.witnessed(problem, "knn", effect=s / 2):
            yield reading.equals(s, "s")
    caption = tr("Three classes share one interval, and each owns another.")
    yield usual.picture("shared-interval", "shared-interval", caption)


@example
def nn_finite(lab: Lab) -> Evidence:
    r"""On the triangular problem, exactly,
    $P_N = \frac{1}{3} + \frac{3N + 5}{2(N + 1)(N + 2)(N + 3)}$.

    Densities $2x$ and $2 - 2x$ on $[0, 1]$, with equal priors.

    Count errors on small samples, simulate a larger one locally, and integrate over the mass of the
    neighbour's ball.
    """
    found = {}
    for n, engine in ((3, "direct"), (10, "direct"), (100, "local")):
        exact = float(triangular_nn_error(n))
        most = DIRECT_TOLERANCE if engine == "direct" else LOCAL_TOLERANCE
        work: dict[str, Any] = {"engine": engine, "counted": n == 3}
        tolerance = Tolerance.of(exact - 1 / 3, most)
        found[n] = lab.read("triangular", "knn", n, tolerance=tolerance, **work)
        yield found[n].equals(exact)
        integral = theory.finite_knn_error(lab.load("triangular"), n)
        yield Reading(tr("quadrature, N = {n}", n=n), integral).equals(exact)
    curves = {tr("formula"): triangular_nn_error, tr("limit"): lambda n: 0 * n + 1 / 3}
    caption = tr("On the line the limit comes quickly.")
    yield usual.against_n("nn-finite", caption, curves, found, (1, 200))


@example
def nn_rate(lab: Lab) -> Evidence:
    r"""On smooth problems $P_N - P$ falls as $N^{-2/d}$.

    The density is bounded away from zero and the leading term does not vanish. The triangular
    densities on the first axis of a unit cube meet both.

    Measure the gap on the local engine, and fit its slope on logarithmic axes. Hold the gap itself
    against its leading term there, and on two Gaussians in 20 and 50 dimensions. On whole samples,
    the counted error must be the limit plus the measured gap.
    """
    curves = {}
    for d in (1, 2, 4, 8):
        # The next term is smaller by N^(−1/d), which falls 100-fold from each size to the next.
        sizes, problem = [10 ** (d * e) for e in (1, 3, 5)], f"triangular:d={d}"
        gaps = gaps_for_a_rate(lab, problem, sizes, 450_000 if d == 1 else 200_000)
        first, second = log_slope(sizes[:2], gaps[:2]), log_slope(sizes[1:], gaps[1:])
        curves[d] = sizes, gaps, second
        name = tr("slope for d = {d}, N from {a} to {b}", d=d, a=power(sizes[1]), b=power(sizes[2]))
        slope = Reading(name, second, Tolerance.of(0, 1), bias.from_two_sizes(first, second, 100))
        yield slope.equals(gap_exponent(d), "−2/d")
        yield gap_ratio(problem, sizes[1:], gaps[1:], triangular_gap(sizes[1:], d)).equals(1)
    for d in (20, 50):
        sizes, problem = [10**d, 10 ** (2 * d)], f"gaussians:d={d}"
        gaps = gaps_for_a_rate(lab, problem, sizes, 100_000)
        yield gap_ratio(problem, sizes, gaps, gaussian_gap(sizes, d, 2)).equals(1)
    for reading in lab.witness("triangular:d=4", "knn"):
        yield reading.equals(1 / 3, "P")
    yield figures.rates(curves)
