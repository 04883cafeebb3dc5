import numpy as np
import pytest
from imblearn.under_sampling import EditedNearestNeighbours
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import montecarlo as mc
from montecarlo.neighbours.store import condense
from montecarlo.rules import multiedit
from montecarlo.rules.edit_reject import EditReject
from tests import naive
from theory import InputError, load_problem

ALL = [
    mc.KNN(3), mc.Reject(3, 2), mc.Wilson(3), mc.Holdout(), mc.Multiedit(), mc.Condense(),
    mc.EditReject(3, 2), mc.Fisher(), mc.LeastSquares(), mc.Perceptron(20), mc.FewestErrors(),
    mc.HoKashyap(),
]  # fmt: skip


def sample(d=2, n=200, seed=0, classes=2):
    return load_problem(f"gaussians:d={d},classes={classes}").sample(n, seed)


@pytest.mark.parametrize("d", [1, 3, 25])
def test_knn_is_scikit_learns(d):
    (x, y), (queries, _) = sample(d, 3000), sample(d, 1000, 1)
    theirs = KNeighborsClassifier(7).fit(x, y).predict(queries)
    np.testing.assert_array_equal(mc.KNN(7).fit(x, y).predict(queries), theirs)


@pytest.mark.parametrize(("k", "d"), [(1, 1), (2, 1), (1, 2), (1, 30)])
def test_the_seed_breaks_ties_fairly(k, d):
    x = np.outer([-1, 1, *range(5, 305)], np.ones(d))
    y = ["A", "B", *["A"] * 300]
    firsts = sum(
        mc.KNN(k, seed=s).fit(x, y).predict(np.zeros((1, d)))[0] == "A" for s in range(400)
    )
    assert abs(firsts - 200) < 4 * 10


def test_ties_on_a_grid_sorted_by_class():
    x, y = np.random.default_rng(0).integers(3, size=(2000, 2)), np.repeat([0, 1], 1000)
    grid = np.unique(x, axis=0)
    share = np.mean([mc.KNN(5, seed=s).fit(x, y).predict(grid) for s in range(100)])
    assert abs(share - 0.5) < 4 * 0.5 / np.sqrt(900)


def test_k_at_and_past_n():
    assert mc.KNN(3).fit([0, 1, 2], list("ABB")).predict([0]) == ["B"]
    for rule in (mc.KNN(4), mc.Wilson(3)):
        with pytest.raises(InputError, match=rf"k = {rule.k}.*N = 3"):
            rule.fit([0, 1, 2], list("ABB"))


@pytest.mark.parametrize("rule", ALL, ids=repr)
def test_arrays_as_users_have_them(rule):
    x, y = sample()
    x, names = x.astype(np.float32), np.array(["cat", "dog"])[y]
    expected = rule.fit(np.array(x, float, order="C"), names).predict(x)
    frozen = np.array(x, float, order="F")
    frozen.flags.writeable = False
    for points in (x.tolist(), x, frozen):
        np.testing.assert_array_equal(rule.fit(points, list(names)).predict(points), expected)
    assert rule.score(x, names) > 0.7
    assert len(rule.predict(x[:0])) == 0
    assert set(rule.fit(x, ["only"] * len(x)).predict(x)) == {"only"}
    x[17, 1] = np.inf
    with pytest.raises(InputError, match="row 17"):
        rule.fit(x, y)


@pytest.mark.parametrize("rule", ALL, ids=repr)
def test_inside_scikit_learn(rule):
    assert cross_val_score(make_pipeline(StandardScaler(), rule), *sample(), cv=3).mean() > 0.65


def test_a_grid_search():
    assert GridSearchCV(mc.KNN(), {"k": [1, 25]}).fit(*sample(n=2000)).best_params_ == {"k": 25}


def test_a_reject_is_no_label():
    rule = mc.Reject(2, 2).fit([0, 1, 2, 3], ["reject", "reject", "-1", "-1"])
    assert rule.predict([0, 1.5, 3]).tolist() == ["reject", mc.REJECT, "-1"]
    for quorum in (2, 5):
        with pytest.raises(InputError, match="quorum"):
            mc.Reject(4, quorum).fit(*sample())


@pytest.mark.parametrize(
    ("d", "classes", "k", "quorum"), [(1, 2, 1, 0), (2, 2, 3, 0), (9, 3, 5, 4)]
)
def test_each_round_against_its_twin(d, classes, k, quorum):
    x, y = sample(d, 250, classes=classes)
    order = np.random.default_rng(1).permutation(len(y))

    def verdicts(judge, **options):
        return dict(zip(*judge(x, y, np.random.default_rng(1), **options), strict=True))

    assert verdicts(EditReject(k, quorum).judge) == dict(enumerate(naive.wilson(x, y, k, quorum)))
    assert verdicts(EditReject(k, quorum, 3).judge) == naive.holdout(x, y, k, 3, quorum)
    assert verdicts(multiedit.Multiedit(parts=4).judge) == naive.multiedit(x, y, order, 4)
    for points in (x, x.round()):
        assert condense(points, y).tolist() == naive.condense(points, y)


def test_holdout_splits_sorted_rows_at_random():
    x, y = np.arange(1000.0), np.arange(1000) // 500
    counts = np.bincount(y[mc.Holdout().fit(x, y).survivors_], minlength=2)
    assert abs(counts - 250).max() < 40  # five standard deviations


def test_repeated_rounds_against_the_twin():
    x, y = sample()
    rows, counts = np.arange(len(y)), [len(y)]
    while len(counts) < 2 or counts[-1] < counts[-2]:
        rows = rows[naive.wilson(x[rows], y[rows], 3) == y[rows]]
        counts.append(len(rows))
    rule = mc.Wilson(3, m=None).fit(x, y)
    assert (rule.survivors_.tolist(), rule.counts_) == (rows.tolist(), counts)
    assert rule.stopped_ == "nothing changes"


def test_the_five_steps_against_the_twin():
    (x, y), (queries, _) = sample(), sample(seed=1)
    rule, judged = mc.EditReject(5, 4).fit(x, y), naive.wilson(x, y, 5, 4)
    kept = np.flatnonzero((judged == y) | (judged < 0))
    assert rule.rejected_.tolist() == np.flatnonzero(judged < 0).tolist()
    expected = judged[kept][naive.nearest(x[kept], queries, 1)[:, 0]]
    assert rule.predict(queries).tolist() == [mc.REJECT if e < 0 else e for e in expected]


def test_wilson_is_imbalanced_learns():
    x, y = sample(3, 2000)
    theirs = EditedNearestNeighbours(sampling_strategy="all", n_neighbors=3, kind_sel="mode")
    theirs.fit_resample(x, y)
    assert mc.Wilson(3).fit(x, y).survivors_.tolist() == sorted(theirs.sample_indices_)


@pytest.mark.parametrize(
    ("x", "labels", "k", "survivors"),
    [
        ([0, 0, 5, 6, 10, 11], "ABAABB", 1, [2, 3, 4, 5]),
        ([0, 1, 2.1, 3.3, 4.6, 6, 7.5, 9.1], "AAABABBB", 3, [0, 1, 2, 5, 6, 7]),
        ([0, 1, 3, 6], "ABAB", 1, []),
    ],
)
def test_wilson_on_small_inputs(x, labels, k, survivors):
    for seed in range(5):
        assert mc.Wilson(k, seed=seed).fit(x, list(labels)).survivors_.tolist() == survivors


def test_why_editing_stops():
    empty = mc.Wilson().fit([0, 1, 3, 6], list("ABAB"))
    assert empty.stopped_ == "no survivors"
    assert abs(np.mean(empty.predict(np.zeros(10_000)) == "A") - 0.5) < 4 * 0.005
    assert mc.Wilson(m=0).fit(*sample()).counts_ == [200]
    assert mc.Holdout(m=50).fit(range(64), [0] * 64).stopped_ == "too few points to judge by"
    counts = mc.Multiedit(m=None).fit(*sample()).counts_
    assert counts[-7] > counts[-6] == counts[-1]


def test_when_every_point_is_rejected():
    assert mc.EditReject(4).fit(range(20), np.arange(20) % 2).predict([1.2]) == [mc.REJECT]


def test_tied_votes_asked_one_at_a_time():
    rule = mc.KNN(2).fit([0, 1], [0, 1])
    assert abs(np.mean([rule.predict([x]) for x in np.linspace(0, 1, 400)]) - 0.5) < 4 * 0.025
