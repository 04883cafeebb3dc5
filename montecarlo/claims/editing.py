"""Section 5.3: editing, repeated editing and condensing."""

from itertools import pairwise, product

import numpy as np

import montecarlo as mc
import theory
from montecarlo.catalogue import RULES
from montecarlo.claims.figures import editing as figures
from montecarlo.claims.lab import Lab
from montecarlo.claims.statement import Evidence, Note, claim, example
from montecarlo.claims.verdicts import DIRECT_TOLERANCE, Reading, tolerance_for
from montecarlo.engines.cell import Cell
from montecarlo.engines.estimate import Estimate, combined, log_slope
from montecarlo.language import tr
from theory import edited_error, load_problem

TITLE = "5.3 Editing and repeated editing"
LARGE = 10**5


@example
def edit_convergence(lab: Lab) -> Evidence:
    r"""The nearest surviving point still tends to $x$.

    The densities are continuous, so that a positive share of the points survives everywhere.

    Edit growing samples by holdout. If survivors stay dense, the median distance from a query to
    the nearest one falls as $N^{-1/d}$.
    """
    rng, sizes, curves = lab.rng("edit-convergence"), [400, 4000, 40_000], {}
    for d in (1, 2):
        problem = load_problem(f"triangular:d={d}")
        curves[d] = [Estimate.mean([_reach(problem, n, rng) for _ in range(40)]) for n in sizes]
        slope = Reading(tr("slope for d = {d}", d=d), log_slope(sizes, curves[d]), 0.2 / d)
        yield slope.equals(-1 / d, "−1/d")
    yield figures.survivor_distances(sizes, curves)


def _reach(problem: theory.Problem, n: int, rng: np.random.Generator) -> float:
    from montecarlo.neighbours import Index  # loads numba

    (x, y), queries = problem.sample(n, rng), problem.queries(500, rng)
    kept = x[mc.Holdout(seed=int(rng.integers(2**32)), jobs=1).fit(x, y).survivors_]
    offsets = kept[Index(kept).nearest(queries, 1)[:, 0]] - queries
    return float(np.median(np.linalg.norm(offsets, axis=1)))


@claim
def edit_limit(lab: Lab) -> Evidence:
    r"""If a $k$-NN judge at $x$ says class $i$ with probability $g_i$, the survivors' posterior is
    $\eta_i g_i / \sum_j \eta_j g_j$. With two classes the error at $x$ is
    $\frac{a_1}{2(1 - a_k)}$: between $r$ and $a_1$, and at most $1.2071\,r$ for $k = 1$.

    Every point is judged independently. The usual procedures do not do that.

    On the local engine, give each point a fresh reference sample of its own (ratio inf). The
    direct witness is holdout under a flat posterior, with a reference set 64 times the edited one.
    """
    problem = lab.problem("gaussians")
    for k in (1, 3):
        limit = problem.expect(edited_error, k)
        effect = problem.expect(theory.nn_error).value - limit.value
        for reading in lab.limit(problem, "holdout", k=k, ratio="inf", effect=effect):
            yield reading.equals(limit)
    if lab.own:
        return
    yield _at_ratio_64(lab).equals(load_problem("flat").expect(edited_error))
    r = np.linspace(0, 0.5, 1001)
    eta = np.c_[1 - r, r]
    edited, plain = edited_error(eta), theory.nn_error(eta)
    outside = np.max([r - edited, edited - plain, abs(edited - plain / (2 - 2 * plain))])
    yield Reading(tr("greatest departure from the two-class statements"), outside).at_most(0)
    yield Reading(tr("worst ratio to r, k = 1"), theory.worst_edited_ratio(), 5e-5).equals(1.2071)
    yield figures.conditional_errors()


def _at_ratio_64(lab: Lab) -> Reading:
    return lab.read("flat", "holdout", LARGE, ratio=64, repeats=1800, queries=4000)


@claim
def edit_repeated(lab: Lab) -> Evidence:
    r"""After $M$ rounds with $k = 1$ the survivors' posterior is
    $\eta_i^{2^M} / \sum_j \eta_j^{2^M}$, so the error falls to $P^*$ as $M$ grows.

    Every point is judged independently: in round $M$, by a fresh sample that has itself been
    edited $M - 1$ times.

    Simulate that recursion on the local engine. The direct witness is two rounds of holdout
    under a flat posterior, extrapolated from ratios 4 and 16.
    """
    problem = lab.problem("gaussians")
    limits = [problem.expect(edited_error, 1, m) for m in range(4)]
    for m in (2, 3) if problem.classes == 2 else (2,):
        effect = limits[m - 1].value - limits[m].value
        for reading in lab.limit(problem, "holdout", m=m, ratio="inf", effect=effect):
            yield reading.equals(limits[m])
    if not lab.own:
        # The excess falls as 1/(1 + ratio), and a ratio that ends it would leave too few survivors.
        runs = [
            lab.errors("flat", "holdout", LARGE, m=2, ratio=ratio, repeats=repeats, queries=4000)[0]
            for ratio, repeats in ((4, 100), (16, 1500))
        ]
        witness = combined([-5 / 12, 17 / 12], runs)
        reading = Reading(
            tr("two rounds of holdout, extrapolated"), witness, DIRECT_TOLERANCE, False
        )
        yield reading.equals(load_problem("flat").expect(edited_error, 1, 2))
    last = problem.expect(edited_error, 1, 60)
    rounding = max(10 * (last.accuracy + problem.bayes.accuracy), 1e-8)
    yield Reading(tr("the formula at M = 60"), last, rounding).equals(problem.bayes, "P*")
    yield figures.against_rounds(lab, problem)


@example
def edit_split(lab: Lab) -> Evidence:
    r"""The holdout procedure's limit falls to the formula as the reference set grows against the
    edited set.

    Nearby points share their judges unless the reference set is much the denser.

    Use the posterior 0.8 everywhere on a line, where a large sample has no bias. Each larger ratio
    must err less by at least 0.001, and ratio 64 must meet the formula.
    """
    ratios, formula = [0.25, 1, 4, 16], load_problem("flat").expect(edited_error)
    errors = lab.errors("flat", "holdout", LARGE, ratio=ratios, se=1.6e-4)
    for (a, more), (b, less) in pairwise(zip(ratios, errors, strict=True)):
        name = tr("fall in error from ratio {a} to {b}", a=a, b=b)
        yield Reading(name, more - less, 4e-4).at_least(0.001)
    yield (last := _at_ratio_64(lab)).equals(formula)
    (wilson,) = lab.errors("flat", "wilson", LARGE, se=1.6e-4)
    finding = tr(
        "The textbook's editing formula is not the limit of the usual procedures. With posterior"
        " 0.8 on a line it gives {formula:.4f}, but equal halves give {halves:.4f} and Wilson's"
        " rule {wilson:.4f}. It needs independent judges: a reference set 64 times the edited one"
        " gives {last:.4f} (standard errors at most {se:.4f}).",
        formula=formula.value,
        halves=errors[1].value,
        wilson=wilson.value,
        last=last.estimate.value,
        se=max(errors[1].se, wilson.se, last.estimate.se),
    )
    yield Note(finding, headline=True)
    yield figures.against_ratio(lab, [*ratios, 64], [*errors, last.estimate], formula.value)


@example
def edit_true_limit(lab: Lab) -> Evidence:
    r"""A practical procedure tends to $\mathrm{E}[h(p)]$, where $h$ is its error under a constant
    posterior $p$, and depends only on the procedure and the dimension.

    Two classes, continuous densities, and fixed $k$, $M$ and ratio.

    Measure $h$ on flat problems, with queries far from any edge. Predict the limit on two
    Gaussians, and compare with large direct runs.
    """
    curves, misses = {}, list[float]()
    for rule, d in product(("holdout", "wilson"), (1, 2)):
        problem, jobs = load_problem(f"gaussians:d={d}"), lab.pool.threads
        curves[rule, d] = mc.ErrorCurve.measure(rule, d, 40_000, 2.2e-4, lab.seed, jobs)
        predicted, formula = curves[rule, d].predict(problem), problem.expect(edited_error).value
        tolerance = tolerance_for(predicted.value - formula, DIRECT_TOLERANCE)
        settled = lab.drift(Cell(problem, RULES["holdout"], LARGE, ratio=1.0)) < tolerance
        run = lab.read(
            problem, rule, LARGE, tolerance=tolerance, se=tolerance / 14, settled=settled
        )
        yield run.equals(predicted, "E[h]")
        misses.append(run.estimate.value - formula)
    text = tr(
        "The textbook's formula falls short of these runs by {least:.4f} to {most:.4f}.",
        least=min(misses),
        most=max(misses),
    )
    yield Note(text)
    yield figures.error_curves(curves)


@example
def condense(lab: Lab) -> Evidence:
    r"""Hart's condensing keeps a subset that classifies its own sample correctly by 1-NN. Where
    classes overlap, the share kept tends to a positive constant, which falls with each round of
    editing done first.

    No two coincident points differ in label.

    Condense random samples and classify them again. Then measure the share kept on two Gaussians
    in the plane, at two sizes and after 0 to 2 rounds of multiedit.
    """
    problem, rng, wrong = load_problem("gaussians:d=2"), lab.rng("condense"), 0
    for seed in range(100):
        x, y = problem.sample(int(rng.integers(2, 1000)), rng)
        wrong += np.sum(mc.Condense(m=0, seed=seed, jobs=1).fit(x, y).predict(x) != y)
    yield Reading(tr("points misclassified, in 100 samples"), wrong).equals(0)
    small, large = (
        [run.estimates["kept"] for run in lab.sweep(problem, "condense", n, m=range(3), se=7e-4)]
        for n in (10_000, 40_000)
    )
    name = tr("change in the share kept, from N = 10,000 to 40,000")
    yield Reading(name, large[0] - small[0], 0.02, settled=False).equals(0)
    for m, share in enumerate(large):
        name = tr("share kept after {m} rounds", m=m)
        yield Reading(name, share, share.value / 5, settled=False).at_least(0.005)
    for m, (before, after) in enumerate(pairwise(large), 1):
        name = tr("fall in the share kept with round {m}", m=m)
        yield Reading(name, before - after, 0.002).at_least(0.01)
    yield figures.snapshots(lab)
