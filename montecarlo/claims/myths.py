"""Plausible statements that are false. Refuting them shows that a check can fail."""

from montecarlo.claims import twins
from montecarlo.claims.evidence import Evidence, Note
from montecarlo.claims.lab import Lab
from montecarlo.claims.statement import myth
from montecarlo.claims.verdicts import DIRECT_TOLERANCE
from montecarlo.language import tr
from theory import edited_error, knn_error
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


@myth
def myth_equal_split(lab: Lab) -> Evidence:
    r"""Holdout editing with two equal halves tends to the `edit-limit` formula.

    $k = 1$, and one round.

    Use the posterior 0.8 everywhere on a line. The run must find the same limit as a plain second
    version of the procedure does.
    """
    yield from _tends_to_the_formula(lab, "holdout")


@myth
def myth_wilson(lab: Lab) -> Evidence:
    r"""Wilson's editing tends to the `edit-limit` formula.

    $k = 1$, and one round.

    Use the posterior 0.8 everywhere on a line. The run must find the same limit as a plain second
    version of the procedure does.
    """
    yield from _tends_to_the_formula(lab, "wilson")


def _tends_to_the_formula(lab: Lab, rule: str) -> Evidence:
    problem = lab.load("flat")
    (reading,) = lab.limit(problem, rule)
    yield reading.equals(problem.expect(edited_error))
    yield reading.finds(twins.editing_on_a_line(lab, rule, 0.2, 6e-5), tr("true value"))
