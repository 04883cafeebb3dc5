"""How often the bracket covers a known Bayes error, and how wide it is, beside the older ones."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from joblib import Parallel, delayed
from sklearn import datasets
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import montecarlo as mc
from tests.data_sets import SIX, built_in, chequerboard, older_brackets, random_table

pytestmark = pytest.mark.calibration
METHODS = ("ours", "Cover-Hart", "spanning tree")
UNSEEN = range(200, 230)  # the method was developed on SIX, and on seeds below 130


def runs_on(make, arguments, n, count):
    known, rows = make(*arguments), []
    for run in range(count):
        x, y = known.sample(n, np.random.default_rng([1, n, run, *known.name.encode()]))
        found = mc.bracket(x, y, jobs=1)
        row = {"problem": known.name, "n": n, "too high": found.lower > known.bayes}
        row |= {"lower is 0": not found.lower, "estimated": found.estimate is not None}
        row["square"] = np.nan if found.estimate is None else (found.estimate - known.bayes) ** 2
        ends = (found.lower, found.upper), *older_brackets(x, y)
        for method, (low, high) in zip(METHODS, ends, strict=True):
            row |= {method: low <= known.bayes <= high, f"{method}, width": high - low}
        rows.append(row)
    return rows


def calibrated(make, problems, counts):
    cells = product(problems, counts.items())
    found = Parallel(2)(delayed(runs_on)(make, each, *size) for each, size in cells)
    return pd.DataFrame([row for rows in found for row in rows])


def shown(table, *by):
    means = table.groupby(list(by), sort=False).mean(numeric_only=True).astype(float)
    means["rms"] = means.pop("square") ** 0.5
    print("", (100 * means).round(1).to_string(), sep="\n")
    return means


def test_the_six_problems():
    table = calibrated(built_in, zip(SIX), {1000: 40, 10_000: 20})
    means = shown(table, "n", "problem")
    assert table["ours"].mean() >= 0.95
    assert means["ours"].min() >= 0.9
    large = means.loc[10_000]
    assert (large["Cover-Hart, width"] >= 3 * large["ours, width"]).all()
    assert large["rms"].max() <= 0.006
    assert large["estimated"].drop("ten-centres").min() >= 0.9
    if large["estimated"]["ten-centres"] < 0.9:
        pytest.xfail("on ten-centres the curve is still falling in some samples, with no estimate")


def test_thirty_other_problems():
    table = calibrated(random_table, zip(UNSEEN), {1000: 4, 10_000: 2})
    shown(table, "n")
    assert table["ours"].mean() >= 0.93


def test_structure_too_fine_to_see():
    boards = [(3, 2, 0.2), (8, 2, 0.05), (12,), (16, 2, 0.1), (50,), (4, 3, 0.1)]
    parities = [(2, 3, 0.1), (2, 4, 0.2), (2, 6), (2, 8, 0.05), (2, 10)]
    table = calibrated(chequerboard, boards + parities, {1000: 6, 10_000: 3})
    shown(table, "n", "problem")
    assert table["too high"].mean() <= 0.1


@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer", "digits"])
def test_the_lower_end_is_below_every_models_error(name):
    x, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    models = [LinearDiscriminantAnalysis(), ExtraTreesClassifier(300, random_state=0)]
    models += [KNeighborsClassifier(k) for k in (1, 3, 9)]
    models += [kind(C=c) for kind in (SVC, LogisticRegression) for c in (0.3, 1, 10)]
    models += [make_pipeline(StandardScaler(), model) for model in models]
    models += [QuadraticDiscriminantAnalysis(reg_param=0.1)] * (name != "digits")
    folds = StratifiedKFold(10, shuffle=True, random_state=0)
    best = 1 - max(cross_val_score(model, x, y, cv=folds, n_jobs=2).mean() for model in models)
    found = mc.bracket(x, y)
    print(f"\n{name}: {found.lower:.4f} to {found.upper:.4f}; the best model errs {best:.4f}")
    assert found.lower < best
