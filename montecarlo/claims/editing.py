"""Section 5.3: editing, repeated editing and condensing."""

from functools import partial
from itertools import pairwise, product

import numpy as np

import montecarlo as mc
import theory
from montecarlo import neighbours
from montecarlo.claims import bias, twins
from montecarlo.claims.evidence import Evidence, Note
from montecarlo.claims.figures import editing as figures
from montecarlo.claims.lab import Lab
from montecarlo.claims.statement import claim, example
from montecarlo.claims.verdicts import DIRECT_TOLERANCE, Reading, Tolerance, effect_between
from montecarlo.engines.estimate import Estimate, combined, log_slope
from montecarlo.language import tr
from montecarlo.sweeps.true_limit import Interior
from theory import edited_error
from theory.nearest import triangular_nn_error

TITLE = "5.3 Editing and repeated editing"
LARGE = 10**5
# The posterior 0.8 on a line, queried only where its ends are not felt, so that N brings no bias.
INSIDE = Interior(0.2, 1, margin=0.05)


@example
def edit_convergence(lab: Lab) -> Evidence:
    r"""The nearest surviving point still tends to $x$.

    The densities are continuous, so that a positive share of the points survives everywhere.

    Edit growing samples by holdout. If survivors stay dense, the median distance from a query to
    the nearest one falls as $N^{-1/d}$. The share that survives is the share that 1-NN gets right.
    """
    rng, sizes, curves = lab.rng("edit-convergence"), [400, 4000, 40_000], {}
    for d in (1, 2):
        problem = lab.load(f"triangular:d={d}")
        curves[d] = [Estimate.mean([_reach(problem, n, rng) for _ in range(80)]) for n in sizes]
        first, second = log_slope(sizes[:2], curves[d][:2]), log_slope(sizes[1:], curves[d][1:])
        left = bias.from_two_sizes(first, second, 10 ** (1 / d))
        slope = Reading(tr("slope for d = {d}", d=d), second, Tolerance.of(1 / d, 1), left)
        yield slope.equals(-1 / d, "−1/d")
    for rule, judged, judges in (("holdout", 0.5, 500), ("wilson", 1, 999)):
        kept = lab.read("triangular", rule, 1000, measure="kept", tolerance=0.005)
        yield kept.equals(judged * (1 - float(triangular_nn_error(judges))))
    yield figures.survivor_distances(sizes, curves)


def _reach(problem: theory.Problem, n: int, rng: np.random.Generator) -> float:
    (x, y), queries = problem.sample(n, rng), problem.queries(500, rng)
    kept = x[mc.Holdout(seed=int(rng.integers(2**32)), jobs=1).fit(x, y).survivors_]
    offsets = kept[neighbours.Index(kept).nearest(queries, 1)[:, 0]] - queries
    return float(np.median(np.linalg.norm(offsets, axis=1)))


@claim
def edit_limit(lab: Lab) -> Evidence:
    r"""If a $k$-NN judge at $x$ says class $i$ with probability $g_i$, the survivors' posterior is
    $\eta_i g_i / \sum_j \eta_j g_j$. With two classes the error at $x$ is
    $\frac{a_1}{2(1 - a_k)}$: between $r$ and $a_1$, and at most $1.2071\,r$ for $k = 1$.

    Every point is judged independently. The usual procedures do not do that.

    Give each point a fresh reference sample of its own (ratio inf): on the local engine, and with
    the real rule in close-ups.
    """
    problem = lab.problem("gaussians")
    for k in (1, 3):
        limit = problem.expect(edited_error, k)
        effect = effect_between(problem.expect(theory.nn_error), limit)
        for reading in lab.witnessed(problem, "holdout", k=k, ratio="inf", effect=effect):
            yield reading.equals(limit)
    if lab.own:
        return
    r = np.linspace(0, 0.5, 1001)
    eta = np.c_[1 - r, r]
    edited, plain = edited_error(eta), theory.nn_error(eta)
    outside = np.max([r - edited, edited - plain, abs(edited - plain / (2 - 2 * plain))])
    yield Reading(tr("greatest departure from the two-class statements"), outside).at_most(0)
    yield Reading(tr("worst ratio to r, k = 1"), theory.worst_edited_ratio(), 5e-5).equals(1.2071)
    yield partial(figures.conditional_errors, lab)


def _by_ratio(lab: Lab, m: int) -> dict[float, Estimate]:
    """Holdout's error under the posterior 0.8. A large ratio leaves few points, and needs most."""
    return {
        ratio: lab.errors(INSIDE, "holdout", LARGE, m=m, ratio=ratio, repeats=r, queries=q)[0]
        for ratio, r, q in ((1, 100, 40_000), (4, 300, 10_000), (16, 1500, 4000))
    }


def _extrapolated(errors: dict[float, Estimate], m: int) -> Reading:
    """To an infinite ratio. Two points share a judge with a chance of order 1/ratio, so the excess
    is a series in that. Two ratios cancel its first term, and leave a second that is 16 times
    smaller for (4, 16) than for (1, 4)."""
    rough, fine = (combined([-1 / 3, 4 / 3], [errors[r], errors[4 * r]]) for r in (1, 4))
    name = tr("{problem}: holdout, m = {m}, extrapolated in the ratio", problem=INSIDE.name, m=m)
    return Reading(name, fine, DIRECT_TOLERANCE, bias.from_two_sizes(rough, fine, 16))


@claim
def edit_repeated(lab: Lab) -> Evidence:
    r"""After $M$ rounds with $k = 1$ the survivors' posterior is
    $\eta_i^{2^M} / \sum_j \eta_j^{2^M}$, so the error falls to $P^*$ as $M$ grows.

    Every point is judged independently: in round $M$, by a fresh sample that has itself been
    edited $M - 1$ times.

    Simulate that recursion on the local engine, and with the real rule in close-ups. Under a flat
    posterior, extrapolate two rounds of holdout from finite ratios.
    """
    problem = lab.problem("gaussians")
    limits = [problem.expect(edited_error, 1, m) for m in range(4)]
    for m in (2, 3) if problem.classes == 2 else (2,):
        read = lab.witnessed if m == 2 else lab.limit
        effect = effect_between(limits[m - 1], limits[m])
        for reading in read(problem, "holdout", m=m, ratio="inf", effect=effect):
            yield reading.equals(limits[m])
    if not lab.own:
        yield _extrapolated(_by_ratio(lab, 2), 2).equals(INSIDE.expect(edited_error, 1, 2))
    eta = lab.bench.posteriors(problem, 0)[1][:2048]
    distance = np.max(abs(edited_error(eta, 1, 60) - theory.bayes_error(eta)))
    yield Reading(tr("greatest distance of the formula from r, at M = 60"), distance).equals(0)
    yield partial(figures.against_rounds, lab, problem)


@example
def edit_split(lab: Lab) -> Evidence:
    r"""The holdout procedure's limit falls to the formula as the reference set grows against the
    edited set.

    Nearby points share their judges unless the reference set is much the denser.

    Use the posterior 0.8 everywhere on a line, where a large sample has no bias. Each larger ratio
    must err less by at least 0.001, and their trend must meet the formula.
    """
    formula, errors = INSIDE.expect(edited_error), _by_ratio(lab, 1)
    (quarter,) = lab.errors(INSIDE, "holdout", LARGE, ratio=0.25, se=1.6e-4)
    by_ratio = {0.25: quarter, **errors}
    for (a, more), (b, less) in pairwise(by_ratio.items()):
        name = tr("fall in error from ratio {a} to {b}", a=a, b=b)
        yield Reading(name, more - less, Tolerance.of(0.001, 1)).at_least(0.001)
    yield _extrapolated(errors, 1).equals(formula)
    (wilson,) = lab.errors(INSIDE, "wilson", LARGE, se=1.6e-4)
    finding = tr(
        "The textbook's editing formula is not the limit of the usual procedures. With posterior"
        " 0.8 on a line it gives {formula:.4f}, but equal halves give {halves:.4f} and Wilson's"
        " rule {wilson:.4f}. It needs independent judges: a reference set 16 times the edited one"
        " gives {last:.4f} (standard errors at most {se:.4f}).",
        formula=formula.value,
        halves=errors[1].value,
        wilson=wilson.value,
        last=errors[16].value,
        se=max(errors[1].se, wilson.se, errors[16].se),
    )
    yield Note(finding, headline=True)
    yield partial(figures.against_ratio, lab, by_ratio, formula.value)


@example
def edit_true_limit(lab: Lab) -> Evidence:
    r"""A practical procedure tends to $\mathrm{E}[h(p)]$, where $h$ is its error under a constant
    posterior $p$, and depends only on the procedure and the dimension.

    Two classes, continuous densities, and fixed $k$, $M$ and ratio.

    Measure $h$ on flat problems, with queries far from any edge. Predict the limit on two
    Gaussians, and compare with large direct runs. On the line, a plain second version of each
    procedure must find the same $h$.
    """
    curves, misses = {}, list[float]()
    for rule, d in product(("holdout", "wilson"), (1, 2)):
        problem, jobs = lab.load(f"gaussians:d={d},shift=1"), lab.bench.pool.threads
        lab.bench.say(tr("measuring h for {rule}, d = {d}", rule=rule, d=d))
        curves[rule, d] = mc.ErrorCurve.measure(rule, d, 40_000, 2.2e-4, lab.seed, jobs)
        predicted, formula = curves[rule, d].predict(problem), problem.expect(edited_error).value
        (run,) = lab.limit(problem, rule, effect=predicted.value - formula)
        yield run.equals(predicted, "E[h]")
        misses.append(run.estimate.value - formula)
        if d == 1:
            twin = twins.editing_on_a_line(lab, rule, 0.2, 6e-5)
            yield lab.read(INSIDE, rule, LARGE).equals(twin, tr("second version"))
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

    Condense random samples, classify them again, and compare with a plain second version of Hart's
    rule. Then measure the share kept on two Gaussians in the plane, at two sizes and after 0 to 2
    rounds of multiedit, and on classes that do not overlap.
    """
    problem, rng, wrong, unlike = lab.load("gaussians:d=2"), lab.rng("condense"), 0, 0
    for seed in range(100):
        x, y = problem.sample(int(rng.integers(2, 1000)), rng)
        wrong += np.sum(mc.Condense(m=0, seed=seed, jobs=1).fit(x, y).predict(x) != y)
        kept = neighbours.store.condense(x[:200], y[:200])
        unlike += kept.tolist() != twins.hart(x[:200], y[:200])
    yield Reading(tr("points misclassified, in 100 samples"), wrong).equals(0)
    yield Reading(tr("samples on which the second version keeps other points"), unlike).equals(0)
    apart = lab.read("separable", "condense", 10**4, m=0, measure="kept", tolerance=0.001)
    yield apart.at_most(0.005)
    small, large = (
        [run.estimates["kept"] for run in lab.sweep(problem, "condense", n, m=range(3), se=7e-4)]
        for n in (10_000, 40_000)
    )
    name = tr("change in the share kept, from N = 10,000 to 40,000")
    yield Reading(name, large[0] - small[0], 0.02).equals(0)
    for m, share in enumerate(large):
        name = tr("share kept after {m} rounds", m=m)
        left = bias.from_two_sizes(small[m], share, 2)  # a share that vanishes falls as 1/√N
        yield Reading(name, share, 0.001, left).at_least(0.005)
    for m, (before, after) in enumerate(pairwise(large), 1):
        name = tr("fall in the share kept with round {m}", m=m)
        yield Reading(name, before - after, 0.002).at_least(0.01)
    yield partial(figures.snapshots, lab)
