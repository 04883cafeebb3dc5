"""Every claim can fail: put a wrong formula or a faulty rule in place, and `verify` must notice."""

import sys
from dataclasses import replace
from pkgutil import resolve_name

import numpy as np
import pytest

import montecarlo as mc
from montecarlo.claims import CLAIMS
from montecarlo.claims.verdicts import Check
from montecarlo.neighbours import Index
from montecarlo.rules.editing import Edited, Editing
from montecarlo.rules.judging import Judged
from montecarlo.rules.voting import decide, fresh_keys
from tests.support import REFERENCE
from theory.nearest import cover_hart, tangent, two_class_error

USERS = REFERENCE / "three-classes.toml"


def times(factor):
    return lambda right: lambda *args, **named: factor * right(*args, **named)


def threshold_moved(step):
    """For a function that gives linear weights."""

    def bend(right):
        def wrong(*args, **named):
            a = np.array(right(*args, **named))
            a.reshape(-1, a.shape[-1])[:: 2 if a.ndim > 1 else 1, 0] += step * abs(a[..., 1:]).max()
            return a

        return wrong

    return bend


def instead(wrong):
    return lambda right: wrong


def not_the_least_majorant(bayes, k):
    return np.minimum(tangent(k)[1] * np.asarray(bayes), np.maximum(cover_hart(bayes, 2), 0))


def judging_itself(rule, x, y, rng):
    return np.arange(len(y)), decide(Index(x), y, x, rule.vote, fresh_keys(len(y), rng))


def no_editing(judge, x, y, rng):
    while True:
        yield Edited(np.arange(len(y)), y, 0)


def a_bisector_more(right):
    return lambda x, y: {(0, 6): np.zeros((2, 2))} | right(x, y)


def a_bisector_less(right):
    return lambda x, y: dict(list(right(x, y).items())[1:])


def the_runner_up(a, x):
    return np.argsort(x @ a[:, 1:].T + a[:, 0])[:, -2]


NEAREST, LINEAR, EDITING = "theory.nearest:", "theory.linear:", "montecarlo.rules.editing:Editing."

# Each theorem's own formula, and a share by which it is bent both up and down.
FORMULAS = [
    ("fisher-finite", LINEAR + "fisher_excess", 0.02),
    ("perceptron-converges", LINEAR + "perceptron_bound", 0.01),
    ("nn-convergence", NEAREST + "too_few_in_ball", 0.05),
    ("nn-randomised", NEAREST + "nn_error", 0.002),
    ("nn-limit", NEAREST + "nn_error", 0.002),
    ("cover-hart", NEAREST + "cover_hart", 0.002),
    ("cover-hart-lower-tight", NEAREST + "bayes_error", 0.002),
    ("cover-hart-upper-tight", NEAREST + "cover_hart", 0.002),
    ("shared-interval", NEAREST + "bayes_error", 0.002),
    ("nn-finite", NEAREST + "triangular_nn_error", 0.01),
    ("nn-rate", NEAREST + "gap_exponent", 0.1),
    ("knn-limit", NEAREST + "knn_error", 0.002),
    ("knn-bounds", NEAREST + "knn_bound", 0.002),
    ("knn-bounds", NEAREST + "root_k_bound", 0.002),
    ("knn-even", NEAREST + "knn_error", 0.002),
    ("knn-consistent", NEAREST + "bayes_error", 0.1),
    ("edit-convergence", NEAREST + "triangular_nn_error", 0.05),
    ("edit-limit", "theory.editing:edited_error", 0.002),
    ("edit-repeated", "theory.editing:edited_error", 0.002),
    ("edit-split", "theory.editing:edited_error", 0.01),
    ("edit-true-limit", "montecarlo.sweeps.true_limit:_basis", 0.01),
    ("reject-rates", "theory.rejecting:reject_rates", 0.003),
    ("reject-chow", "theory.rejecting:chow_risk", 0.002),
    ("edit-reject", "theory.rejecting:edit_reject_rates", 0.003),
    ("mse-bayes", LINEAR + "exact_error", 0.1),
    ("fewest-errors", LINEAR + "exact_error", 0.1),
    ("knn-weights", "theory.weights:weighted_error", 0.002),
    ("knn-metric", NEAREST + "nn_error", 0.02),
    ("knn-atoms", NEAREST + "knn_error", 0.002),
    ("knn-atoms", NEAREST + "bayes_error", 0.02),
    ("knn-ratio", NEAREST + "ratio_bound", 0.002),
    ("knn-ratio", NEAREST + "three_vote_error", 0.002),
    ("devijver", "theory.rejecting:devijver_rates", 0.002),
    ("label-noise", NEAREST + "noisy_nn_error", 0.002),
    ("knn-risk", "theory.losses:nn_risk", 0.002),
    ("nn-constant", NEAREST + "gaussian_gap", 0.15),
    ("best-k", "theory.best_k:knn_excess", 0.1),
    ("best-k", "theory.best_k:best_k", 0.05),
    ("best-weights", "theory.best_k:best_weights_ratio", 0.03),
    ("leave-one-out", NEAREST + "triangular_nn_error", 0.02),
]
WEIGHTS = [
    ("fisher-bayes", LINEAR + "fisher_machine", 0.01),
    ("mse-fisher", "montecarlo.rules.least_squares:least_squares", 1e-4),
    ("mse-bayes", LINEAR + "population_mse", 0.01),
]
# The claim, what is replaced and how, and the user's problem if it is not the claim's own.
FAULTS = [
    *((n, f, times(1 + side * share), None) for n, f, share in FORMULAS for side in (-1, 1)),
    *((n, f, threshold_moved(side * step), None) for n, f, step in WEIGHTS for side in (-1, 1)),
    ("linear-regions", LINEAR + "decide", instead(the_runner_up), None),
    ("fisher-optimal", LINEAR + "solve_scatter", lambda f: lambda s, b: f(s + 0.01, b), None),
    ("fisher-optimal", LINEAR + "fisher_criterion", times(1.001), None),
    ("fisher-optimal", LINEAR + "fisher_criterion", times(0.999), None),
    ("nn-boundary", "theory.boundary:bisector_pieces", a_bisector_more, None),
    ("nn-boundary", "theory.boundary:bisector_pieces", a_bisector_less, None),
    (
        "knn-bounds",
        NEAREST + "knn_bound",
        instead(lambda p, k: np.minimum((1 + 1 / k) * p, cover_hart(p, 2))),
        None,
    ),
    ("knn-bounds", NEAREST + "knn_bound", instead(lambda p, k: cover_hart(p, 2)), None),
    ("knn-bounds", NEAREST + "knn_bound", instead(not_the_least_majorant), None),
    ("knn-bounds", NEAREST + "knn_bound", instead(two_class_error), None),
    ("knn-bounds", NEAREST + "root_k_bound", instead(lambda p, k: p + 1 / (k * np.e)), None),
    ("cover-hart", NEAREST + "cover_hart", instead(lambda p, c: 1.5 * p), None),
    ("cover-hart", NEAREST + "cover_hart", instead(lambda p, c: 2 * p), USERS),
    ("reject-chow", "theory.rejecting:chow_risk", times(0), None),
    ("reject-chow", "theory.rejecting:chow_risk", times(1.05), USERS),
    ("mse-bayes", LINEAR + "exact_error", times(1.5), None),
    ("edit-limit", NEAREST + "error_of", times(1.05), USERS),
    ("edit-true-limit", "montecarlo.rules.judging:Judged.judge", instead(judging_itself), None),
    ("edit-convergence", "montecarlo.rules.judging:Judged.judge", instead(judging_itself), None),
    ("myth-wilson", "montecarlo.rules.judging:Judged.judge", instead(judging_itself), None),
    *(
        (name, EDITING + "rounds", instead(no_editing), None)
        for name in ("edit-true-limit", "edit-convergence", "myth-wilson", "myth-equal-split")
    ),
    (
        "ho-kashyap",
        "montecarlo.rules.ho_kashyap:_proves_overlap",
        instead(lambda y, e: e.min(axis=(1, 2)) < 0),
        None,
    ),
    ("myth-monotone", "theory.finite:finite_knn_error", instead(lambda problem, n: 0.18), None),
    ("myth-twice-risk", "theory.losses:nn_risk", times(1.002), None),
    (
        "myth-mse-separates",
        "montecarlo.rules.least_squares:least_squares",
        threshold_moved(0.01),
        None,
    ),
    ("myth-triangular", NEAREST + "triangular_nn_error", times(1.01), None),
    ("myth-knn-bound", NEAREST + "knn_error", times(1.002), None),
    (
        "condense",
        "montecarlo.neighbours.store:condense",
        instead(lambda x, y, *_: np.arange(len(y))),
        None,
    ),
    ("condense", "montecarlo.neighbours.store:condense", lambda f: lambda *a: f(*a)[:-1], None),
    (
        "perceptron-converges",
        LINEAR + "perceptron_bound",
        lambda f: lambda y: f(y) / np.max(np.sum(y**2, axis=1)),
        None,
    ),
    ("fisher-finite", LINEAR + "fisher_excess", lambda f: lambda a, d, n: f(a, 8, n), None),
    (
        "knn-consistent",
        "montecarlo.claims.many_votes:votes_among",
        lambda f: lambda bench, problem, n, k, **named: f(bench, problem, n, min(k, 301), **named),
        None,
    ),
]


def our_names():
    modules = [m for name, m in sys.modules.items() if name.startswith(("theory", "montecarlo"))]
    return [
        (module, name, value)
        for module in [*modules, Editing, Judged]
        for name, value in vars(module).items()
    ]


def forget():
    for _, _, value in our_names():
        if isinstance(value, type(tangent)):
            value.cache_clear()


def until_it_fails(claim):
    """The claim, cut short after a check that plainly fails, since the rest could not save it."""

    def experiment(lab):
        for item in claim.experiment(lab):
            yield item
            fails = isinstance(item, Check) and item.verdict(1000) == "refuted"
            if fails and claim.expected == "holds":
                return

    return replace(claim, experiment=experiment)


@pytest.mark.parametrize(
    ("name", "target", "bend", "problem"),
    FAULTS,
    ids=[f"{i}-{name}-{target.partition(':')[2]}" for i, (name, target, *_) in enumerate(FAULTS)],
)
def test_verify_notices(name, target, bend, problem):
    right, claim = resolve_name(target), CLAIMS[name]
    try:
        with pytest.MonkeyPatch.context() as patch:
            forget()
            for module, key, value in our_names():
                if value is right:
                    patch.setattr(module, key, bend(right))
            (outcome,) = mc.verify(until_it_fails(claim), problem, figures=False).outcomes
    finally:
        forget()
    if name == "knn-consistent" and "votes" in target:  # the theorem is true, but not shown
        assert outcome.verdict == "not-converged"
    else:
        assert outcome.verdict == {"holds": "refuted", "refuted": "inconclusive"}[claim.expected]


def test_no_claim_is_left_out():
    assert {name for name, *_ in FAULTS} == CLAIMS.keys()
