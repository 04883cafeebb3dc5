"""Section 3.2: linear discriminants."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import linalg, optimize

import montecarlo as mc
import theory
from montecarlo.claims import bias, witness
from montecarlo.claims.evidence import Evidence, Note, Skip
from montecarlo.claims.figures import linear as figures
from montecarlo.claims.figures import usual
from montecarlo.claims.lab import Lab
from montecarlo.claims.statement import claim, example
from montecarlo.claims.verdicts import DIRECT_TOLERANCE, Check, Reading
from montecarlo.engines.estimate import combined
from montecarlo.language import tr
from theory import Array, InputError, Problem, integration, linear_error
from theory.distributions import Gaussian, Mixture
from theory.distributions.proposal import RARE
from theory.linear import augmented, decide, fisher_criterion, has_exact_error, signed

TITLE = "3.2 Linear discriminants"
FIVE_POINTS = np.array([2, 3, 20, 0, 1]), np.array([0, 0, 0, 1, 1])
XOR = [(0, 0), (1, 1), (0, 1), (1, 0)], [0, 0, 1, 1]
FUKUNAGA = {24: 0.1287, 40: 0.1172, 80: 0.1086, 160: 0.1043, 320: 0.1022}  # by points a class


def _gaussians(name: str, means: list, covs: list, priors: list[float] | None = None) -> Problem:
    return Problem.from_distributions(list(map(Gaussian, means, covs, strict=True)), priors, name)


def _share_a_covariance(problem: Problem) -> bool:
    law = problem.law
    if not (isinstance(law, Mixture) and law.gaussian and len(law.components) == 2):
        return False
    return np.array_equal(law.components[0].cov, law.components[1].cov)


def _counted(lab: Lab, problem: Problem, a: Array) -> Evidence:
    """The witness: these weights' errors on drawn labels, against their error by formula."""
    if lab.screening:
        return
    if 10 * problem.bayes.value < linear_error(problem, a).value < RARE:
        # Rare errors are sought only near the Bayes boundary. Moved, this one's can be counted.
        x, y = problem.sample(1000, 0)
        a = np.r_[-np.median(x[y == np.bincount(y).argmax()] @ a[1:]), a[1:]]

    def second_class(x: Array, _: Array) -> Array:
        return (a[0] + x @ a[1:] <= 0).astype(int)

    name = tr("the weights {a}", a=np.array2string(a, precision=3, threshold=4, edgeitems=2))
    yield witness.of_decisions(lab.bench, problem, name, a.tobytes(), second_class).equals(
        linear_error(problem, a)
    )


def _misfit(problem: Problem, x: Array, terms: Array) -> float:
    """The greatest residual when the log odds at x are fitted by these terms."""
    odds = problem.log_densities(x) @ [1, -1]
    return abs(terms @ np.linalg.lstsq(terms, odds)[0] - odds).max()


def _random_samples(rng: np.random.Generator, count: int = 200) -> Iterator[tuple[Array, Array]]:
    """Two classes of unequal size, in 1 to 8 correlated dimensions."""
    for _ in range(count):
        d, y = int(rng.integers(1, 9)), np.repeat([0, 1], rng.integers(15, 60, 2))
        x = rng.normal(size=(len(y), d)) + rng.normal(size=(2, d))[y]
        yield x @ (np.eye(d) + 0.2 * rng.normal(size=(d, d)) / d**0.5), y


@example
def linear_regions(lab: Lab) -> Evidence:
    r"""Deciding by the largest of $c$ linear functions gives convex regions with flat boundaries.
    The Bayes rule for Gaussians is such a machine when their covariances are equal, and has
    quadric boundaries, such as an ellipse, when they are not.

    The classes are Gaussian, for the second sentence.

    On random machines, look between two points of one region for a point of another. On random
    Gaussians, fit the log odds by a linear function, and by a quadratic one.
    """
    rng, strays, linear, quadric = lab.rng("linear-regions"), 0, list[float](), list[float]()
    for _ in range(200):
        machine, (a, b) = rng.normal(size=(5, 4)), rng.normal(size=(2, 500, 3))
        ends, between = decide(machine, a), decide(machine, a + rng.random((500, 1)) * (b - a))
        strays += np.sum((ends == decide(machine, b)) & (ends != between))
        means, y = list(rng.normal(size=(2, 3))), augmented(a)
        covs = [root @ root.T + np.eye(3) for root in rng.normal(size=(2, 3, 3))]
        products = (y[:, :, None] * y[:, None]).reshape(len(y), -1)
        linear.append(_misfit(_gaussians("", means, covs[:1] * 2), a, y))
        quadric.append(_misfit(_gaussians("", means, covs), a, products))
    yield Reading(tr("points that break convexity"), strays).equals(0)
    yield Reading(tr("equal covariances: residual of a linear fit"), max(linear)).equals(0)
    yield Reading(tr("unequal covariances: residual of a quadratic fit"), max(quadric)).equals(0)
    yield figures.machine_and_ellipse(
        lab,
        _gaussians("", [(-1.5, -0.8), (1.5, -0.8), (0, 1.5)], [[[0.8, 0.25], [0.25, 0.6]]] * 3),
        _gaussians("", [(0.5, 0.2), (0, 0)], [[[0.5, 0.2], [0.2, 0.25]], 2.5]),
    )


@example
def fisher_optimal(lab: Lab) -> Evidence:
    r"""$w = S_w^{-1}(m_1 - m_2)$ maximises $J(w) = \frac{w^T S_b w}{w^T S_w w}$.

    The within-class scatter $S_w$ is not singular.

    On 200 random samples, compare $J$ at the fitted $w$ with its true maximum, the largest
    generalised eigenvalue.
    """
    shortfalls = []
    for x, y in _random_samples(lab.rng("fisher-optimal")):
        means = np.array([x[y == label].mean(axis=0) for label in (0, 1)])
        gap, within = means[0] - means[1], (x - means[y]).T @ (x - means[y])
        greatest = linalg.eigvalsh(np.outer(gap, gap), within)[-1]
        found = fisher_criterion(mc.Fisher().fit(x, y).weights_[1:], gap, within)
        shortfalls.append(abs(1 - found / greatest))
    yield Reading(tr("greatest relative distance from the maximum"), max(shortfalls)).equals(0)
    slanted = _gaussians("", [(-1, 0), (1, 0)], [[[1.3, 1.05], [1.05, 1]]] * 2)
    yield figures.projections(*slanted.sample(160, lab.rng("projections")))


@claim
def fisher_bayes(lab: Lab) -> Evidence:
    r"""For two Gaussians with one covariance, Fisher's rule tends to the Bayes rule. On Fukunaga's
    I-Λ no linear rule does: the best errs 5.13% against 1.80%.

    The threshold allows for the priors.

    Train on growing samples, and count the errors of the limit's weights. Find the best linear rule
    on I-Λ by optimisation.
    """
    uneven = _gaussians(
        "uneven-gaussians", [(0, 0), (2, 0.5)], [[[1, 0.6], [0.6, 1]]] * 2, [0.8, 0.2]
    )
    problem = lab.problem(uneven, two_classes=True)
    if not _share_a_covariance(problem):
        raise Skip(tr("it is about two Gaussians with one covariance"))
    try:
        first, second = theory.population_fisher(problem)
    except InputError:
        raise Skip(tr("the two classes are the same")) from None
    population = linear_error(problem, first - second)
    yield Reading(tr("error of the population rule"), population).equals(problem.bayes, "P*")
    (reading,) = lab.limit(problem, "fisher")
    yield reading.equals(problem.bayes, "P*")
    yield from _counted(lab, problem, first - second)
    if not lab.own:
        unequal = lab.load("fukunaga-ilambda")
        best = linear_error(unequal, theory.best_linear(unequal))
        yield Reading(tr("I-Λ: error of the best linear rule"), best, 5e-5).equals(0.0513)
        yield Reading(tr("I-Λ: Bayes error"), unequal.bayes, 5e-5).equals(0.0180)
        yield partial(figures.learning_curves, lab)


@example
def fisher_finite(lab: Lab) -> Evidence:
    r"""With $n$ points a class, Fisher's error exceeds the Bayes error by
    $\frac{e^{-\Delta^2/8} ((1 + \Delta^2/4) d - 1)}{2 \sqrt{2\pi} \Delta n}$, to first order.

    Two Gaussians with one covariance, a Mahalanobis distance $\Delta$ apart; equal priors, fixed
    class counts and the midpoint threshold.

    Take $d = 8$ and $\Delta = 2.5631$, for a Bayes error of 10%. Compare the formula with
    Fukunaga's published figures, and with simulation where $n$ is large: there, and in 2 and 20
    dimensions.
    """
    problem, rule = lab.load("gaussians:d=8,shift=2.5631"), "fisher:threshold=midpoint"
    bayes = problem.bayes.value
    for n, published in FUKUNAGA.items():
        first_order = bayes + float(theory.fisher_excess(2.5631, 8, n))
        name = tr("the formula at {n} points a class", n=n)
        yield Reading(name, first_order, 5e-5).equals(published, "Fukunaga")
    for d, shift, n in ((8, 2.5631, 320), (2, 1.5, 160), (20, 4, 1280)):
        yield _excess(lab, lab.load(f"gaussians:d={d},shift={shift}"), rule, shift, n)
    counted = lab.read(problem, rule, 640, fixed_counts=True, counted=True)
    yield counted.equals(lab.errors(problem, rule, 640, fixed_counts=True, se=2e-5)[0])
    (few,) = lab.errors(problem, rule, 48, fixed_counts=True, se=1e-4)
    text = tr(
        "At 24 points a class the simulated error is {error:.4f} ± {se:.4f}, against {formula:.4f}"
        " to first order.",
        error=few.value,
        se=few.se,
        formula=bayes + float(theory.fisher_excess(2.5631, 8, 24)),
    )
    yield Note(text)
    first = {tr("formula"): lambda n: bayes + theory.fisher_excess(2.5631, 8, n / 2)}
    caption = tr("Fisher's rule in 8 dimensions, closing on the Bayes error of 0.1.")
    yield usual.against_n("fisher-finite", caption, first, {48: few, 640: counted}, (30, 1000))


def _excess(lab: Lab, problem: Problem, rule: str, distance: float, n: int) -> Check:
    """At n points a class. The next term of n times the excess is 4 times greater at n/4."""
    stated, bayes = float(theory.fisher_excess(distance, problem.dim, n)), problem.bayes.value
    work: dict[str, Any] = {"fixed_counts": True, "tolerance": min(stated / 10, DIRECT_TOLERANCE)}
    large = lab.read(problem, rule, 2 * n, se=stated / 150, **work)
    small = lab.read(problem, rule, n // 2, se=stated / 20, **work)
    scaled = combined([1 / 4], [small.estimate - bayes])
    left = bias.from_two_sizes(scaled, large.estimate - bayes, 4)
    return replace(large, bias=left).equals(bayes + stated)


@example
def perceptron_converges(lab: Lab) -> Evidence:
    r"""Gradient descent on $J_p(a) = -\sum a \cdot y$, over the misclassified signed points, stops
    on separable data. One point at a time, from $a = 0$ with a constant step, it needs at most
    $(R/\gamma)^2$ updates.

    $R$ is the radius and $\gamma$ the margin of the augmented points. Converged means no errors.

    Train on separable samples of shrinking margin, in both forms and with a constant and a falling
    step. Long orthogonal points attain the bound, for each takes one update. XOR must not converge.
    """
    rng, counts, stuck = lab.rng("perceptron"), {}, 0
    forms: list[dict[str, Any]] = [{"batch": True}, {"batch": True, "decay": 0.5}, {"decay": 0.5}]
    for margin in (0.3, 0.1, 0.03, 0.01):
        samples = [lab.load(f"separable:margin={margin}").sample(300, rng) for _ in range(30)]
        rules = [mc.Perceptron(10**6, trace=0).fit(x, y) for x, y in samples]
        bounds = [theory.perceptron_bound(signed(x, y)) for x, y in samples]
        counts[margin] = np.array([[rule.updates_ for rule in rules], bounds])
        rules += [mc.Perceptron(10**6, trace=0, **form).fit(*s) for form in forms for s in samples]
        stuck += sum(not rule.converged_ for rule in rules)
    worst = max(np.max(updates / bounds) for updates, bounds in counts.values())
    yield Reading(tr("greatest ratio of updates to the bound"), worst).at_most(1)
    yield Reading(tr("runs that did not converge, of 480"), stuck).equals(0)
    x, y = 1000 * np.eye(10), np.arange(10) % 2
    updates = Reading(
        tr("updates on 10 orthogonal points"), mc.Perceptron().fit(x, y).updates_, 1e-3
    )
    yield updates.equals(theory.perceptron_bound(signed(x, y)), "(R/γ)²")
    solved = sum(mc.Perceptron(batch=batch).fit(*XOR).converged_ for batch in (False, True))
    yield Reading(tr("forms that claim to converge on XOR"), solved).equals(0)
    yield figures.perceptron(counts, rng)


@claim
def fewest_errors(lab: Lab) -> Evidence:
    r"""The error of the linear rule with the fewest training errors tends to the least error of any
    linear rule.

    Both are found exactly, which is cheap on the line. In general the problem is NP-hard.

    Train on growing samples on the line, and count the errors of the best rule.
    """
    problem = lab.problem(_gaussians("unequal-spreads", [0, 3], [1, 9]), two_classes=True)
    if not (problem.dim == 1 and has_exact_error(problem)):
        raise Skip(tr("both are exact only on the line"))
    a = theory.best_linear(problem)
    best, (reading,) = linear_error(problem, a), lab.limit(problem, "fewest-errors")
    yield reading.equals(best, tr("best linear rule"))
    # No rule beats the best one, at any N, so this side has no bias to excuse it.
    yield replace(reading, bias=0).at_least(best, tr("best linear rule"))
    yield from _counted(lab, problem, a)
    caption = tr("One sample, cut by Fisher's rule and by the rule with the fewest errors.")
    yield usual.regions(lab, "fewest-errors", problem, ("fisher", "fewest-errors"), caption)


@example
def mse_fisher(lab: Lab) -> Evidence:
    r"""The least-squares solution $a = Y^+ b$, with $b = N/N_i$ for class $i$, has Fisher's
    direction and the threshold $w_0 = -w \cdot m$.

    $Y$ holds the signed augmented points, and $m$ is the overall mean.

    Compare the two rules' unit weight vectors on 200 random samples.
    """
    distances = []
    for x, y in _random_samples(lab.rng("mse-fisher")):
        rules = mc.LeastSquares(len(y) / np.bincount(y)[y]), mc.Fisher("mean")
        a, b = (rule.fit(x, y).weights_ for rule in rules)
        distances.append(linalg.norm(a / linalg.norm(a) - b / linalg.norm(b)))
    yield Reading(tr("greatest distance between the weights"), max(distances)).equals(0)
    caption = tr("The two boundaries are parallel: another b only moves the threshold.")
    uneven = "gaussians:d=2,priors=0.75/0.25"
    yield usual.regions(lab, "mse-fisher", uneven, ("fisher:threshold=mean", "mse"), caption)


@claim
def mse_bayes(lab: Lab) -> Evidence:
    r"""With $b = 1$, least squares tends to the linear function closest in mean square to
    $\eta_1 - \eta_2$. That need not be the linear rule with the least error.

    Two classes, with finite second moments.

    Check by quadrature that the limit's residual is orthogonal to every linear function. Train on
    growing samples, compare the error with the limit's, and count the limit's errors.
    """
    problem = lab.problem(
        _gaussians("uneven-spreads", [0, 3], [1, 9], [0.7, 0.3]), two_classes=True
    )
    try:
        a = theory.population_mse(problem)
    except InputError:
        raise Skip(tr("it needs a known, finite variance, and a limit that is not 0")) from None
    limit, (reading,) = linear_error(problem, a), lab.limit(problem, "mse")
    yield reading.equals(limit)
    yield from _counted(lab, problem, a)
    if not lab.own:
        slopes = integration.average(
            problem.mixture,
            lambda x, eta: augmented(x) * (augmented(x) @ a - eta[:, 0] + eta[:, 1])[:, None],
        )
        steepest = abs(slopes.value).max()
        yield Reading(tr("gradient of the mean square at the limit"), steepest).equals(0)
        excess = limit.value - linear_error(problem, theory.best_linear(problem)).value
        yield Reading(tr("its error above the best linear rule's"), excess).at_least(0.001)
    caption = tr("The Bayes rule, and least squares on the same problem.")
    yield usual.regions(lab, "mse-bayes", problem, ("bayes", "mse"), caption)


@example
def ho_kashyap(lab: Lab) -> Evidence:
    r"""From $b > 0$, repeat $a = Y^+ b$, $e = Ya - b$ and $b \leftarrow b + \rho (e + |e|)$.
    Separable data reach $Ya > 0$ in finitely many steps. An $e \le 0$ that is not 0 proves that
    they are not separable.

    $Y$ holds the signed augmented points, and $0 < \rho < 1$.

    On random samples, compare what the rule proves with a linear programme's answer, and count the
    errors of the weights that it found. Then run {2, 3, 20} against {0, 1}, and XOR.
    """
    problem, rng = lab.load("gaussians:d=2,shift=3"), lab.rng("ho-kashyap")
    unlike = errors = separable = 0
    for _ in range(100):
        x, y = problem.sample(20, rng)
        rule = mc.HoKashyap(10**7, rng.uniform(0.5, 0.99)).fit(x, y)
        points = np.c_[np.ones(len(x)), x] * (1 - 2 * y[:, None])
        exists = optimize.linprog([0, 0, 0], -points, -np.ones(20), bounds=(None, None)).success
        unlike, separable = unlike + (rule.separable_ != exists), separable + exists
        errors += exists * np.sum(rule.predict(x) != y)
    yield Reading(tr("samples, of 100, on which the linear programme disagrees"), unlike).equals(0)
    yield Reading(tr("samples of the rarer kind"), min(separable, 100 - separable)).at_least(10)
    yield Reading(tr("points misclassified, in 100 samples"), errors).equals(0)
    steps = mc.HoKashyap().fit(*FIVE_POINTS).updates_
    yield Reading(tr("steps on the five points"), steps).equals(3)
    xor = mc.HoKashyap(passes=1).fit(*XOR)
    yield Reading(tr("proofs that XOR is not separable"), xor.separable_ is False).equals(1)
    rules = {tr("after step {step}", step=i): mc.HoKashyap(passes=i) for i in (1, 2)}
    caption = tr("As the far point's margin grows, the cut moves in between the classes.")
    yield figures.five_points(
        "ho-kashyap", *FIVE_POINTS, rules | {tr("at the end"): mc.HoKashyap()}, caption
    )
