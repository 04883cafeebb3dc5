"""The rules as scikit-learn's users meet them, and on data with ties."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from imblearn.pipeline import make_pipeline
from scipy import stats
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import confusion_matrix
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.utils.estimator_checks import check_estimator

import montecarlo as mc
from montecarlo.neighbours import Index
from tests.test_nearest_rules import ALL, sample
from theory import InputError


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("rule", [*(type(rule)() for rule in ALL), mc.KNN(4), *ALL[1:3]], ids=repr)
def test_scikit_learns_own_checks(rule):
    expected = {"check_fit1d"}  # a flat list is taken for points on the line
    if rule.rejects and rule.k > 1:
        expected.add("check_classifiers_train")  # a reject is not the most probable class
    checks = check_estimator(rule, on_fail=None, on_skip=None)
    assert {check["check_name"] for check in checks if check["status"] == "failed"} == expected


def test_only_an_estimator_loads_scikit_learn():
    code = "import sys, montecarlo as mc; mc.REJECT; mc.sweep('ripley', 'wilson', 50, se=0.02);"
    code += "assert 'sklearn' not in sys.modules; mc.KNN; assert 'sklearn' in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.filterwarnings("ignore:A column-vector")
@pytest.mark.parametrize("rule", ALL, ids=repr)
def test_frames_and_columns(rule):
    x, y = sample()
    frame = pd.DataFrame(x, columns=["a", "b"])
    assert rule.fit(frame, y[:, None]).score(frame, y[:, None]) == rule.score(frame, y) > 0.7
    with pytest.raises(InputError, match="same order"):
        rule.predict(frame[["b", "a"]])


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        (["a", np.nan, "b", "a"], "row 1 is missing"),
        (["a", "b", None, "a"], "row 2 is missing"),
        (pd.Series(["a", "b", "a", pd.NA], dtype="string"), "row 3 is missing"),
        (pd.Series([0, pd.NA, 1, 0], dtype="Int64"), "row 1 is missing"),
        (pd.Series(["a", None, "b", "a"], dtype="category"), "row 1 is missing"),
        ([0.1, 0.7, 1.3, 2.2], "continuous"),
        (["a", 1, "b", 2], "all numbers or all text"),
        ([0, 1, 0], "4 points, 3 labels"),
    ],
)
def test_bad_labels_are_named(labels, cause):
    with pytest.raises(InputError, match=cause):
        mc.KNN().fit([0, 1, 2, 3], labels)


def test_bad_use_is_an_input_error():
    for call in (
        lambda: mc.KNN().predict([0]),
        lambda: mc.KNN().set_params(depth=1),
        lambda: mc.KNN().fit([[0, {}], [1, 2]], [0, 1]),
        lambda: mc.KNN().fit([[0, 1], [1, 2]], [0, 1]).predict([[0, 1, 2]]),
        lambda: mc.Perceptron().fit([0, 1, 2], [0, 1, 2]),
        lambda: mc.Reject().fit([0, 1], ["(reject)", "a"]),
    ):
        with pytest.raises(InputError):
            call()


@pytest.mark.parametrize("names", [[0, 1], [-1, 1], [0.0, 1.0], [False, True], ["no", "yes"]])
@pytest.mark.parametrize("rule", [mc.Reject(5, 5), mc.EditReject(5, 5)], ids=repr)
def test_rejects_under_named_scorers(rule, names):
    x, y = sample()
    y = np.array(names)[y]
    decided = rule.fit(x, y).predict(x)
    rejected = decided == mc.REJECT
    assert 0 < rejected.sum() == np.sum(pd.Series(decided) == mc.REJECT) < len(y)
    assert rejected.tolist() == [each == mc.REJECT for each in decided.tolist()]
    np.testing.assert_array_equal(decided != mc.REJECT, ~rejected)
    matrix = confusion_matrix(y, decided, labels=[*rule.classes_, rule.reject_label_])
    assert matrix.sum() == confusion_matrix(y, decided).sum() == len(y)
    assert matrix[:, -1].sum() == rejected.sum()
    np.testing.assert_array_equal(
        cross_val_score(rule, x, y, scoring="accuracy"), cross_val_score(rule, x, y)
    )


def test_a_grid_search_over_quorums():
    search = GridSearchCV(mc.Reject(9), {"quorum": [9, 5]}, scoring="accuracy")
    assert search.fit(*sample()).best_params_ == {"quorum": 5}


@pytest.mark.parametrize("rule", ALL, ids=repr)
def test_every_rule_under_roc_auc(rule):
    assert cross_val_score(rule, *sample(), scoring="roc_auc").mean() > 0.7


def test_shares_distances_and_scores_are_scikit_learns():
    (x, y), (queries, _) = sample(3, classes=3), sample(3, seed=1)
    ours, theirs = mc.KNN(4).fit(x, y), KNeighborsClassifier(4).fit(x, y)
    np.testing.assert_allclose(ours.predict_proba(queries), theirs.predict_proba(queries))
    np.testing.assert_array_equal(ours.predict_proba(queries).argmax(axis=1), ours.predict(queries))
    for asked in ((queries,), (queries, 9), ()):
        np.testing.assert_allclose(ours.kneighbors(*asked), theirs.kneighbors(*asked))
    x, y = sample(3)
    scores = (
        rule.fit(x, y).decision_function(x) for rule in (mc.Fisher(), LinearDiscriminantAnalysis())
    )
    assert np.corrcoef(*scores)[0, 1] == pytest.approx(1)


def test_editing_in_a_pipeline_of_imbalanced_learns():
    (x, y), (queries, _) = sample(), sample(seed=1)
    for editor in (mc.Wilson(3), mc.Condense(), mc.EditReject(5, 4)):
        decided = make_pipeline(editor, KNeighborsClassifier(1)).fit(x, y).predict(queries)
        np.testing.assert_array_equal(decided, editor.fit(x, y).predict(queries))
        assert np.isin(editor.kneighbors(queries)[1], editor.survivors_).all()
    frame, labels = pd.DataFrame(x, np.arange(200)[::-1], ["a", "b"]), pd.Series(y)
    points, kept = (editor := mc.Wilson(3)).fit_resample(frame, labels)
    assert points.equals(frame.iloc[editor.survivors_])
    assert kept.equals(labels.iloc[editor.survivors_])


def test_editing_says_that_a_class_is_gone():
    rule = mc.Wilson(3).fit(range(10), list("AAAABAAAAA"))
    assert rule.stopped_ == "all rounds done; removed the whole of class B"


@pytest.mark.parametrize("d", [1, 2, 30])
def test_equal_points_have_judges_of_their_own(d):
    x, y = np.ones((1000, d)), np.arange(1000) >= 800
    for seed in range(3):
        kept = np.bincount(y[mc.Wilson(seed=seed).fit(x, y).survivors_])
        assert abs(kept - [640, 40]).max() < 4 * np.sqrt(800 * 0.16)
        for rule in (mc.KNN(seed=seed), mc.Condense(0, seed=seed)):
            assert abs(rule.fit(x, y).predict(x).mean() - 0.2) < 4 * np.sqrt(0.16 / 1000)


def test_few_distinct_rows_among_many():
    rng = np.random.default_rng(0)
    which = rng.integers(14, size=2000)
    x, y = rng.random((14, 3))[which], rng.random(2000) < np.where(which % 2, 0.8, 0.2)
    scores = [mc.KNN(5, seed=seed).fit(x, y).score(x, y) for seed in range(20)]
    assert np.std(scores) < np.sqrt(0.25 / 2000)


@pytest.mark.parametrize("k", [1, 2, 7, 40, 150])
@pytest.mark.parametrize(("kernel", "d"), [("line", 1), ("tree", 1), ("tree", 3), ("scan", 8)])
def test_every_kernel_draws_evenly_among_the_tied(kernel, d, k):
    rng, draws = np.random.default_rng(k), 4000
    x = rng.integers(2, size=(300, d)) * 1.0 if d > 1 else rng.permutation(300)[:, None] * 1.0
    if kernel == "tree" and d == 1:
        x //= 60
    query = x[:1] if d > 1 else np.full((1, 1), np.median(x) // 1 + 0.5 * (k % 2))
    squares = ((x - query) ** 2).sum(axis=1)
    radius = np.sort(squares)[k - 1]
    keys = rng.bit_generator.random_raw(draws)
    found = Index(x, kernel=kernel).nearest(query.repeat(draws, axis=0), k, keys=keys)
    assert (squares[found] == np.sort(squares)[:k]).all()
    assert (np.diff(np.sort(found), axis=1) > 0).all()
    counts = np.bincount(found.ravel(), minlength=len(x))[squares == radius]
    assert len(counts) > 1
    assert stats.chisquare(counts).pvalue > 1e-4


def test_a_fit_that_fails_leaves_nothing_to_predict_by():
    rule = mc.KNN(3).fit([0, 1, 2], list("abb"))
    for call in (lambda: rule.fit([0, 1], list("pq")), lambda: rule.predict([0])):
        with pytest.raises(InputError):
            call()


@pytest.mark.parametrize("kind", [object, "Int64", "boolean", "category"])
def test_labels_keep_their_type(kind):
    y = pd.Series([0, 1, 1]).astype(kind)
    rule = mc.KNN().fit([0, 1, 2], y)
    assert rule.score([0, 1, 2], y) == 1
    assert rule.predict([0]).dtype.kind == ("b" if kind == "boolean" else "i")
