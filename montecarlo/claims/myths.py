"""Plausible statements that are false. Refuting them shows that a check can fail."""

from montecarlo.claims.lab import HUGE, Lab
from montecarlo.claims.statement import Evidence, Note, myth
from montecarlo.claims.verdicts import LOCAL_TOLERANCE
from montecarlo.language import tr
from theory import edited_error, load_problem

TITLE = "Myths"


@myth
def myth_triangular(lab: Lab) -> Evidence:
    r"""On the triangular problem, $P_N = \frac{1}{3} + \frac{1}{(N + 1)(N + 2)}$.

    As for `nn-finite`. It is right at $N = 1$ and in the limit.

    Simulate $N = 3$ directly.
    """
    n = 3
    yield lab.read("triangular", "knn", n).equals(1 / 3 + 1 / ((n + 1) * (n + 2)))


@myth
def myth_knn_bound(lab: Lab) -> Evidence:
    r"""$P_k \le (1 + 1/k) P^*$.

    Two classes. It is true for $k = 1$ and $k = 3$.

    Take $k = 9$, and $r = 0.354$ everywhere.
    """
    problem, k = load_problem("flat:posterior=0.646/0.354"), 9
    bound = (1 + 1 / k) * problem.bayes.value
    yield lab.read(problem, "knn", HUGE, k=k, engine="local", tolerance=LOCAL_TOLERANCE).at_most(
        bound
    )
    yield (direct := lab.read(problem, "knn", 10**4, k=k, se=3e-4)).at_most(bound)
    finding = tr(
        "The tempting bound (1 + 1/k) P* is false. With k = 9 and P* = 0.354 it allows"
        " {bound:.4f}, and the rule errs {error:.4f} (standard error {se:.4f}).",
        bound=bound,
        error=direct.estimate.value,
        se=direct.estimate.se,
    )
    yield Note(finding, headline=True)


@myth
def myth_equal_split(lab: Lab) -> Evidence:
    r"""Holdout editing with two equal halves tends to the `edit-limit` formula.

    $k = 1$, and one round.

    Use the posterior 0.8 everywhere on a line, where a large sample has no bias.
    """
    formula = load_problem("flat").expect(edited_error)
    yield lab.read("flat", "holdout", 10**5, ratio=1, se=1.6e-4).equals(formula)


@myth
def myth_wilson(lab: Lab) -> Evidence:
    r"""Wilson's editing tends to the `edit-limit` formula.

    $k = 1$, and one round.

    Use the posterior 0.8 everywhere on a line, where a large sample has no bias.
    """
    formula = load_problem("flat").expect(edited_error)
    yield lab.read("flat", "wilson", 10**5, se=1.6e-4).equals(formula)
