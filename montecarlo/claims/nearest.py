"""Section 5.1: the nearest-neighbour rule."""

from itertools import product

import numpy as np

import montecarlo as mc
import theory
from montecarlo.claims.figures import nearest as figures
from montecarlo.claims.lab import Lab
from montecarlo.claims.statement import Evidence, Note, claim, example
from montecarlo.claims.verdicts import DIRECT_TOLERANCE, LOCAL_TOLERANCE, Reading, tolerance_for
from montecarlo.engines.estimate import Estimate, log_slope
from montecarlo.language import power, tr
from theory import load_problem
from theory.boundary import bisector_pieces
from theory.nearest import too_few_in_ball, triangular_nn_error

TITLE = "5.1 The nearest-neighbour rule"


@claim
def nn_convergence(lab: Lab) -> Evidence:
    r"""A ball of mass $P_S$ about $x$ stays empty with probability $(1 - P_S)^N$. So the nearest
    neighbour tends to $x$, and so does the $k$-th for any fixed $k$.

    The points are independent, and every ball about $x$ has some mass.

    Fix a ball of mass about 0.1, and measure its mass on one large sample. Then count how often
    the $k$-th neighbour in a fresh sample of $N$ lies outside it.
    """
    from montecarlo.neighbours import Index  # loads numba

    problem, rng = lab.problem("gaussians:d=2"), lab.rng("nn-convergence")
    centre = problem.sample(1, rng)[0]

    def distances(n: int, points: int) -> np.ndarray:
        """To the three nearest, in each of the samples of n that these points make."""
        found = []
        for x in (problem.sample(12_000, rng)[0] for _ in range(points // 12_000)):
            rows = Index(x, len(x) // n).nearest(centre.repeat(len(x) // n, axis=0), 3)
            found.append(np.linalg.norm(x - centre, axis=1)[rows])
        return np.concatenate(found)

    radius = np.quantile(np.linalg.norm(problem.sample(10**4, rng)[0] - centre, axis=1), 0.1)
    samples = (problem.sample(10**4, rng)[0] for _ in range(600))
    mass = Estimate.mean([np.mean(np.linalg.norm(x - centre, axis=1) <= radius) for x in samples])
    shares: dict[tuple[int, int], Estimate] = {}
    for n in (3, 5, 10, 20, 40, 60):
        points = 6 * 10**6 if n in (5, 20) else 600_000  # the rest are only for the figure
        outside = distances(n, points) > radius
        shares |= {(n, k): Estimate.mean(outside[:, k - 1]) for k in (1, 3)}
    for n, k in product((5, 20), (1, 3)):
        chance, moved = too_few_in_ball([mass.value, mass.value + mass.se], n, k)
        name = tr("neighbour {k} of N = {n} is outside the ball", k=k, n=n)
        yield Reading(name, shares[n, k], 0.01).equals(Estimate(chance, chance - moved))
    yield figures.empty_ball(mass.value, shares)


@example
def nn_randomised(lab: Lab) -> Evidence:
    r"""In the limit the rule decides class $i$ with probability $\eta_i(x)$, where the Bayes rule
    always takes the largest. At $\eta = (0.5, 0.3, 0.2)$ they err 0.62 and 0.5.

    The posterior is continuous. Here it is constant, so a finite sample has no bias.

    Count the rule's decisions on independent samples, and score both rules.
    """
    problem, rng = load_problem("flat:posterior=0.5/0.3/0.2"), lab.rng("nn-randomised")
    rules = (mc.KNN(jobs=1).fit(*problem.sample(10**4, rng)) for _ in range(200))
    decisions = np.array([rule.predict(problem.queries(10**4, rng)) for rule in rules])
    for i, eta in enumerate(problem.mixture.priors):
        share = Estimate.mean(np.mean(decisions == i, axis=1))
        yield Reading(tr("share of decisions for class {i}", i=i + 1), share, 0.005).equals(eta)
    for reading in lab.limit(problem, "knn", effect=0.12):
        yield reading.equals(0.62)
    yield lab.read(problem, "bayes", 1000).equals(0.5)


@claim
def nn_limit(lab: Lab) -> Evidence:
    r"""As $N \to \infty$ the error tends to $P = \mathrm{E}[1 - \sum_i \eta_i^2]$.

    The classes have densities, and the sample is drawn independently from them.

    Compute $P$ by quadrature. Simulate at $N = 10^{12}$ on the local engine, with and without its
    control variate, and at a moderate $N$ on the direct one.
    """
    for problem in lab.problems("gaussians", "ripley"):
        limit = problem.expect(theory.nn_error)
        for reading in lab.limit(problem, "knn", effect=limit.value - problem.bayes.value):
            yield reading.equals(limit, "P")
    yield figures.convergence(lab, problem, "nn-limit")
    if not lab.own:
        slow = load_problem("fukunaga-ii")
        yield figures.convergence(lab, slow, "nn-limit-8d")
        errors = lab.errors(slow, "knn", [10**6, 10**12], engine="local", se=2e-5)
        million, huge = (error.value - slow.expect(theory.nn_error).value for error in errors)
        finding = tr(
            "The limit can be very far away. In 8 dimensions (Fukunaga's I-I), 1-NN is still"
            " {million:.4f} above it at a million points, and {huge:.5f} above it at 10¹² (standard"
            " errors at most {se:.5f}).",
            million=million,
            huge=huge,
            se=max(error.se for error in errors),
        )
        yield Note(finding, headline=True)


@claim
def cover_hart(lab: Lab) -> Evidence:
    r"""$P^* \le P \le P^* (2 - \frac{c}{c - 1} P^*)$, for any number of classes $c$.

    This is about the limit: at finite $N$ a correct simulation may lie above the bound.

    Read the limit on both engines, and hold it against both bounds.
    """
    examples, found = ("gaussians", "ripley", "gaussians:classes=3", "gaussians:classes=10"), {}
    for problem in lab.problems(*examples):
        bayes, effect = problem.bayes, problem.expect(theory.nn_error).value - problem.bayes.value
        upper = theory.Integral(theory.cover_hart(bayes.value, problem.classes), 2 * bayes.accuracy)
        readings = lab.limit(problem, "knn", effect=effect)
        for reading in readings:
            yield reading.at_least(bayes, "P*")
            yield reading.at_most(upper, tr("upper bound"))
        found[problem] = readings[0].estimate
    ratio = max(
        (e.value / p.bayes.value for p, e in found.items() if p.bayes.value > 1e-9), default=1
    )
    text = tr(
        "At the largest N, 1-NN errs at most {ratio:.2f} times the Bayes error here.", ratio=ratio
    )
    yield Note(text, headline=bool(lab.own))
    yield figures.cover_hart_region(found, named=not lab.own)


@example
def cover_hart_lower_tight(lab: Lab) -> Evidence:
    r"""$P = P^*$ when at each $x$ one class has all the posterior, or all have $1/c$.

    The posterior takes only those two forms.

    Simulate problems built that way, with 2 and 10 classes.
    """
    for problem in lab.problems("cover-hart-lower:c=2", "cover-hart-lower:c=10,bayes=0.3"):
        for reading in lab.limit(problem, "knn", effect=0.1, witness=problem.classes == 2):
            yield reading.equals(problem.bayes, "P*")


@example
def cover_hart_upper_tight(lab: Lab) -> Evidence:
    r"""The constant posterior $(1 - P^*, \frac{P^*}{c - 1}, \ldots)$ attains the upper bound.

    The posterior is the same everywhere.

    Simulate it with 2, 3 and 10 classes, at $P^* = 0.2$.
    """
    for problem in lab.problems(*(f"cover-hart-upper:c={c}" for c in (2, 3, 10))):
        upper = float(theory.cover_hart(problem.bayes.value, problem.classes))
        for reading in lab.limit(problem, "knn", effect=0.1, witness=problem.classes == 3):
            yield reading.equals(upper, tr("upper bound"))


@example
def nn_boundary(lab: Lab) -> Evidence:
    r"""The boundary is made of pieces of perpendicular bisectors. In the chapter's example 1,
    3 points against 4 allow 12, and 9 are used.

    A = (1, 0), (0, 1), (0, −1) and B = (0, 0), (0, 2), (0, −2), (−2, 0), with Euclidean distance.

    Cut each bisector down by geometry. Separately, scatter a million queries over the plane: a
    bisector is used if its pair are the two nearest points to some query.
    """
    from montecarlo.neighbours import Index  # loads numba

    x = np.array([(1, 0), (0, 1), (0, -1), (0, 0), (0, 2), (0, -2), (-2, 0)], float)
    y = np.array([0, 0, 0, 1, 1, 1, 1])
    pieces = bisector_pieces(x, y)
    pairs = np.sort(Index(x).nearest(lab.rng("nn-boundary").standard_cauchy((10**6, 2)), 2))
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
        problem = load_problem(f"shared-interval:c={c},s={s}")
        yield Reading(f"{problem.name}: P*", problem.bayes).equals(s, "s")
        for reading in lab.limit(problem, "knn", effect=s / 2, witness=c == 3):
            yield reading.equals(s, "s")


@example
def nn_finite(lab: Lab) -> Evidence:
    r"""On the triangular problem, exactly,
    $P_N = \frac{1}{3} + \frac{3N + 5}{2(N + 1)(N + 2)(N + 3)}$.

    Densities $2x$ and $2 - 2x$ on $[0, 1]$, with equal priors.

    Simulate small samples directly and a larger one locally, and integrate over the mass of the
    neighbour's ball.
    """
    for n, engine in ((3, "direct"), (10, "direct"), (100, "local")):
        exact = float(triangular_nn_error(n))
        most = DIRECT_TOLERANCE if engine == "direct" else LOCAL_TOLERANCE
        tolerance = tolerance_for(exact - 1 / 3, most)
        yield lab.read("triangular", "knn", n, tolerance=tolerance, engine=engine).equals(exact)
        integral = theory.finite_knn_error(load_problem("triangular"), n)
        yield Reading(tr("quadrature, N = {n}", n=n), integral).equals(exact)


@example
def nn_rate(lab: Lab) -> Evidence:
    r"""On smooth problems $P_N - P$ falls as $N^{-2/d}$.

    The density is bounded away from zero and the leading term does not vanish. The triangular
    densities on the first axis of a unit cube meet both.

    Measure the gap on the local engine, over a window of $N$ in which it is resolved, and fit its
    slope on logarithmic axes.
    """
    windows = {1: (2, 3, 4), 2: (2, 3, 4), 4: (4, 5, 6, 7), 8: (8, 10, 12)}
    curves = {}
    for d, exponents in windows.items():
        sizes, problem = [10**e for e in exponents], load_problem(f"triangular:d={d}")
        limit, gaps = problem.expect(theory.nn_error).value, []
        for n in sizes:
            # Far more queries than points meet the edges, which hold much of a low dimension's gap.
            queries = max(150 * n, 10**5) if d <= 2 else 200_000
            (error,) = lab.errors(problem, "knn", n, engine="local", repeats=2, queries=queries)
            gaps.append(error - limit)
        curves[d] = sizes, gaps, log_slope(sizes, gaps)
        name = tr(
            "slope for d = {d}, N from {a} to {b}", d=d, a=power(sizes[0]), b=power(sizes[-1])
        )
        yield Reading(name, curves[d][2], 0.4 / d, settled=d == 1).equals(-2 / d, "−2/d")
    yield figures.rates(curves)
