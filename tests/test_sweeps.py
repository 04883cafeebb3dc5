import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
from distributed import Client, LocalCluster
from sklearn.neighbors import KNeighborsClassifier

import montecarlo as mc
from montecarlo.sweeps import sweep_rows
from tests.support import command, one, sigmas
from theory import InputError, Problem, load_problem

QUICK = {"repeats": 4, "queries": 200}
RULE_FILE = """
import os, signal
from dataclasses import dataclass
from pathlib import Path
import numpy as np

@dataclass
class Centroid:
    fails_from: int = 10**9
    kills: str = ""

    def fit(self, x, y):
        if len(y) >= self.fails_from:
            raise ZeroDivisionError("too many")
        if self.kills and Path(self.kills).exists():
            Path(self.kills).unlink()
            os.kill(os.getpid(), signal.SIGKILL)
        self.means = np.array([x[y == c].mean(axis=0) for c in (0, 1)])

    def predict(self, x):
        return np.linalg.norm(x[:, None] - self.means, axis=2).argmin(axis=1)
"""


@pytest.fixture
def centroid(tmp_path):
    (tmp_path / "my_rule.py").write_text(RULE_FILE)
    return f"{tmp_path}/my_rule.py:Centroid"


@pytest.mark.parametrize(
    ("problem", "rule", "engine", "own", "wider"),
    [
        ("gaussians:d=9", "knn", "direct", {"k": 2}, {"k": [1, 2, 90]}),
        ("ripley", "reject", "direct", {"k": 4, "quorum": 3}, {"k": [3, 4, 5], "quorum": [3, 4]}),
        ("ripley", "reject", "local", {"k": 4, "quorum": 3}, {"k": [3, 4, 5], "quorum": [3, 4]}),
        ("gaussians", "wilson", "direct", {"k": 2, "m": 1}, {"k": [1, 2], "m": [0, 1, 3]}),
        ("ripley", "condense", "direct", {"m": 1}, {"m": [1, 2]}),
    ],
)
def test_a_row_depends_on_nothing_but_its_cell(problem, rule, engine, own, wider):
    alone = one(problem, rule, 300, engine=engine, jobs=1, se=2e-3, **own)
    assert alone in sweep_rows(problem, rule, [50, 300], engine=engine, jobs=3, se=2e-3, **wider)
    assert alone["error_se"] <= 2e-3
    assert one(problem, rule, 300, engine=engine, seed=1, se=2e-3, **own)["error"] != alone["error"]


def small_sweep(_=None):
    return sweep_rows("ripley", "knn", 500, k=[1, 3], **QUICK)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_from_two_threads_and_from_a_child_process():
    expected = small_sweep()
    with ThreadPoolExecutor(2) as threads:
        assert list(threads.map(small_sweep, range(2))) == [expected] * 2
    with multiprocessing.Pool(1) as children:
        assert children.apply_async(small_sweep).get(120) == expected


def test_a_grid_is_the_product_of_what_each_rule_takes(caplog):
    table = mc.sweep("gaussians", ["bayes", "reject"], [3, 50], k=[2, 5], quorum=[2, 4], **QUICK)
    assert isinstance(table, pd.DataFrame)
    cells = table[["rule", "n", "k", "quorum"]].fillna(0).to_numpy().tolist()
    assert cells == [
        ["bayes", 3, 0, 0],
        ["bayes", 50, 0, 0],
        ["reject", 3, 2, 2],
        ["reject", 50, 2, 2],
        ["reject", 50, 5, 4],
    ]
    assert "quorum 4 must be" in caplog.text


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"n": 5, "k": 6}, "k = 6 must be .* N = 5"),
        ({"n": 10**101}, "n must be a whole number from 1 to 1e.100"),
        ({"n": 10.5}, "n must be a whole number"),
        ({"n": range(1, 10**9)}, "the grid has 999,999,999 cells"),
        ({"n": 10**12, "engine": "direct"}, "GB of memory .* n up to about .* would fit"),
        ({"n": 10, "engine": "direct", "repeats": 2, "queries": 10**12}, "queries up to about"),
        ({"n": 10, "repeats": 1, "queries": 5}, "repeats must be"),
        ({"n": 10, "repeats": 5}, "both repeats and queries"),
        ({"n": 10, "se": 0}, "se must be"),
        ({"n": 10, "grid": {"depth": [1]}}, "no rule here has the parameter 'depth'"),
    ],
)
def test_limits(options, cause):
    with pytest.raises(InputError, match=cause):
        sweep_rows("gaussians", "knn", **options)


def test_a_peers_rule_on_the_same_samples():
    table = mc.sweep(
        "ripley",
        KNeighborsClassifier(),
        80,
        grid={"n_neighbors": [3, 5]},
        versus="knn:k=5",
        **QUICK,
    )
    assert table["n_neighbors"].tolist() == [3, 5]
    assert abs(table["difference"][1]) < 1e-9 < abs(table["difference"][0])


def test_pairing_sharpens_a_difference():
    row = one("gaussians", "knn", 1000, k=3, versus="knn:k=1", repeats=40, queries=2000)
    assert sigmas(row, 0.1915387 - 0.2247998, measure="difference") < 4
    assert row["difference_se"] < row["error_se"]


def test_a_problem_from_a_sampler():
    known = load_problem("gaussians")
    row = one(Problem.from_sampler(known.sample, known.posterior), "knn", 10)
    assert row["engine"] == "direct"
    assert sigmas(row, 0.2374385) < 4


def test_a_failing_rule_keeps_what_finished(centroid, tmp_path):
    with pytest.raises(
        mc.SweepFailed, match=r"(?s)n = 100.*my_rule.py.*in fit.*too many"
    ) as failure:
        mc.sweep(
            "gaussians",
            f"{centroid}:fails_from=100",
            [30, 100, 60],
            out=tmp_path / "a.csv",
            **QUICK,
        )
    assert [row["n"] for row in failure.value.rows] == [30, 60]
    assert mc.read_results(tmp_path / "a.csv")["n"].tolist() == [30, 60]


def test_an_edited_rule_is_run_again(centroid, tmp_path):
    first = one("gaussians", centroid, 50, out=tmp_path / "a.csv", **QUICK)
    (tmp_path / "my_rule.py").write_text(RULE_FILE.replace("argmin", "argmax"))
    second = one("gaussians", centroid, 50, out=tmp_path / "a.csv", **QUICK)
    assert second["error"] == pytest.approx(1 - first["error"])
    assert len(mc.read_results(tmp_path / "a.csv")) == 2


def test_a_cluster_gives_the_same_numbers_though_a_worker_dies(centroid, tmp_path):
    grid = "gaussians:d=2", ["knn", "wilson", f"{centroid}:kills={tmp_path}/once"], [100, 1000]
    expected = sweep_rows(*grid, se=3e-3)
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        (tmp_path / "once").touch()
        assert sweep_rows(*grid, se=3e-3, scheduler=client) == expected
        assert not (tmp_path / "once").exists()
        words = [
            "sweep",
            "--problem",
            "ripley",
            "--rule",
            "knn",
            "--n",
            "1e2,1e9",
            "--format",
            "csv",
        ]
        assert (
            command(*words, "--scheduler", cluster.scheduler_address).stdout
            == command(*words).stdout
            != ""
        )


def test_every_replicate_has_its_own_sample_whatever_the_rule():
    class Recorder:
        def fit(self, x, y):
            seen[-1].append(x.sum())

        def predict(self, x):
            return [0] * len(x)

    seen = []
    for rule in (Recorder, type("Another", (Recorder,), {})):
        seen.append([])
        sweep_rows("ripley", rule, 100, repeats=600, queries=10, jobs=1)
    assert seen[0] == seen[1]
    assert len(set(seen[0])) == 600


def test_only_the_cell_that_an_engine_cannot_serve_is_skipped(caplog):
    assert one("gaussians", "holdout", 50, ratio=[1, "inf"], engine="direct", **QUICK)["ratio"] == 1
    assert "needs the local engine" in caplog.text
