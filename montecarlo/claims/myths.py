"""Plausible statements that are false. Refuting them shows that a check can fail."""

from functools import partial
from typing import Any

import numpy as np
from scipy import stats

import montecarlo as mc
from montecarlo.claims import twins
from montecarlo.claims.evidence import Evidence, Note
from montecarlo.claims.figures import usual
from montecarlo.claims.figures import variations as figures
from montecarlo.claims.figures.linear import five_points
from montecarlo.claims.lab import Lab
from montecarlo.claims.linear import FIVE_POINTS
from montecarlo.claims.statement import myth
from montecarlo.claims.verdicts import DIRECT_TOLERANCE, Reading, Tolerance
from montecarlo.language import tr
from theory import Atoms, Problem, edited_error, finite_knn_error, knn_error, nn_risk
from theory.nearest import triangular_nn_error

TITLE = "Myths"


@myth
def myth_triangular(lab: Lab) -> Evidence:
    r"""On the triangular problem, $P_N = \frac{1}{3} + \frac{1}{(N + 1)(N + 2)}$.

    As for `nn-finite`. It is right at $N = 1$ and in the limit.

    Simulate $N = 3$ directly. The run must find the value of `nn-finite`.
    """
    n = 3
    reading = lab.read("triangular", "knn", n, counted=True, tolerance=DIRECT_TOLERANCE)
    yield reading.equals(1 / 3 + 1 / ((n + 1) * (n + 2)))
    yield reading.finds(float(triangular_nn_error(n)), tr("true value"))
    curves: dict[str, Any] = {tr("true value"): triangular_nn_error}
    curves[tr("the myth")] = lambda n: 1 / 3 + 1 / ((n + 1) * (n + 2))
    caption = tr("The two formulas agree at both ends, and part in between.")
    yield usual.against_n("myth-triangular", caption, curves, {n: reading}, (1, 30))


@myth
def myth_knn_bound(lab: Lab) -> Evidence:
    r"""$P_k \le (1 + 1/k) P^*$.

    Two classes. It is true for $k = 1$ and $k = 3$.

    Take $k = 9$, and $r = 0.354$ everywhere. The run must find the value of `knn-limit`.
    """
    problem, k = lab.load("flat:posterior=0.646/0.354"), 9
    bound = (1 + 1 / k) * problem.bayes.value
    # Under a flat posterior, a vote's error is the same at every N.
    counted = lab.read(problem, "knn", 1000, k=k, counted=True)
    for reading in (*lab.limit(problem, "knn", k=k, engine="local"), counted):
        yield reading.at_most(bound)
        yield reading.finds(problem.expect(knn_error, k), tr("true value"))
    finding = tr(
        "The tempting bound (1 + 1/k) P* is false. With k = 9 and P* = 0.354 it allows"
        " {bound:.4f}, and the rule errs {error:.4f} (standard error {se:.4f}).",
        bound=bound,
        error=counted.estimate.value,
        se=counted.estimate.se,
    )
    yield Note(finding, headline=True)
    caption = tr("The limit of 9-NN passes the supposed bound over a wide range of posteriors.")
    curves = {tr("limit"): partial(knn_error, k=k)}, {tr("the myth"): lambda r: (1 + 1 / k) * r}
    found = {tr("simulated"): {0.354: counted.estimate}}
    yield usual.at_a_point("myth-knn-bound", caption, *curves, found, relative=True)


@myth
def myth_equal_split(lab: Lab) -> Evidence:
    r"""Holdout editing with two equal halves tends to the `edit-limit` formula.

    $k = 1$, and one round.

    Use the posterior 0.8 everywhere on a line. The run must find the same limit as a plain second
    version of the procedure does.
    """
    yield from _tends_to_the_formula(lab, "holdout", "myth-equal-split")


@myth
def myth_wilson(lab: Lab) -> Evidence:
    r"""Wilson's editing tends to the `edit-limit` formula.

    $k = 1$, and one round.

    Use the posterior 0.8 everywhere on a line. The run must find the same limit as a plain second
    version of the procedure does.
    """
    yield from _tends_to_the_formula(lab, "wilson", "myth-wilson")


def _tends_to_the_formula(lab: Lab, rule: str, name: str) -> Evidence:
    problem = lab.load("flat")
    (reading,) = lab.limit(problem, rule)
    yield reading.equals(problem.expect(edited_error))
    yield reading.finds(twins.editing_on_a_line(lab, rule, 0.2, 6e-5), tr("true value"))
    curves: dict[str, Any] = {"1-NN": partial(knn_error, k=1), tr("the myth"): edited_error}
    caption = tr("The procedure does better than 1-NN, but not as well as the formula says.")
    yield usual.at_a_point(name, caption, curves, None, {rule: {0.2: reading.estimate}}, True)


@myth
def myth_monotone(lab: Lab) -> Evidence:
    r"""The error of 1-NN falls as $N$ grows.

    Any problem.

    Put one class on an atom at 0, with prior 0.1, and spread the other evenly over $[-1, 1]$. Count
    the errors at $N = 1$ and 2. The run must find the exact values, 0.18 and 0.19125.
    """
    classes = [Atoms([0]), stats.uniform(-1, 2)]
    problem = lab.load(Problem.from_distributions(classes, [0.1, 0.9], "atom-in-an-interval"))
    tolerance = Tolerance.of(0.19125 - 0.18, 1)
    one, two = (lab.read(problem, "knn", n, counted=True, tolerance=tolerance) for n in (1, 2))
    yield two.at_most(one)
    for n, reading in ((1, one), (2, two)):
        yield reading.finds(finite_knn_error(problem, n), tr("true value"))
    yield partial(figures.rise_and_fall, lab, problem)


@myth
def myth_twice_risk(lab: Lab) -> Evidence:
    r"""Under any loss, the risk of 1-NN tends to at most $2R^*$.

    It is true if the loss is a metric.

    Let a miss cost 9 and a false alarm 1, where the class to be found has the posterior 0.8. Then
    $R^* = 0.2$. The run must find the value of `knn-risk`, 1.6.
    """
    problem = lab.load("flat:posterior=0.2/0.8,loss=0/1/9/0")
    for reading in (
        *lab.limit(problem, "knn", measure="risk", engine="local"),
        *lab.witness(problem, "knn", measure="risk"),
    ):
        yield reading.at_most(2 * problem.bayes_risk.value, "2R*")
        yield reading.finds(problem.expect(nn_risk, problem.loss), tr("true value"))
    yield figures.risk_at_a_point(problem.loss)


@myth
def myth_mse_separates(lab: Lab) -> Evidence:
    r"""Least squares separates separable data.

    The margins are $b = 1$.

    Fit {2, 3, 20} against {0, 1}, which a cut at 1.5 separates. The run must find the cut that the
    normal equations give, which is beyond the 2.
    """
    x, y = FIVE_POINTS
    rule = mc.LeastSquares().fit(x, y)
    yield Reading(tr("points misclassified"), np.sum(rule.predict(x) != y)).at_most(0)
    slope, level = np.polyfit(x, 1 - 2 * y, 1)
    cut = Reading(tr("the cut"), -rule.weights_[0] / rule.weights_[1])
    yield cut.finds(-level / slope, tr("true value"))
    caption = tr("The far point pulls the cut past the point at 2.")
    yield five_points("myth-mse-separates", x, y, {tr("least squares"): rule}, caption)
