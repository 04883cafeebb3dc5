"""Grids over a problem, k as a function of n, the excess, slopes and the best k."""

import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.linear_model import SGDClassifier

import montecarlo as mc
from tests.support import REFERENCE, command, one
from theory import InputError

UNEVEN, QUICK = "gaussians:priors=0.75/0.25", {"repeats": 4, "queries": 200}


def drawn(table, **options):
    ax = mc.plot(table, ax=Figure().add_subplot(), **options)
    return ax.get_xlabel(), [bars.lines[0].get_xdata().tolist() for bars in ax.containers]


def test_error_against_dimension_is_one_sweep_and_one_plot(path):
    table = mc.sweep(
        "gaussians:shift=1", "knn", 100, k=[1, 5], grid={"d": [1, 2, 4]}, out=path, **QUICK
    )
    assert table["problem"][2] == "gaussians:shift=1,d=2"
    assert drawn(table) == drawn(mc.read_results(path)) == ("d", [[1, 2, 4]] * 2)


def test_grids_on_the_command_line(tmp_path):
    line = f"--problem {REFERENCE}/triangular.toml --rule knn --grid label_noise=0,0.1 --grid k=1,3"
    assert command("theory", *line.split(), "--format", "csv").stdout.count("label_noise=0.1") == 2
    done = command(
        "sweep", *line.split(), "--n", "50", "--metric", "manhattan", "--out", "a.csv", cwd=tmp_path
    )
    assert (
        done.returncode
        == command("plot", "a.csv", "--x", "label_noise", cwd=tmp_path).returncode
        == 0
    )


def test_a_users_rule_keeps_a_parameter_that_a_problem_has_too():
    table = mc.sweep(
        "gaussians", SGDClassifier(), 50, grid={"loss": ["hinge", "log_loss"]}, **QUICK
    )
    assert table["settings"].tolist() == ["loss=hinge", "loss=log_loss"]


def test_k_as_a_function_of_n():
    table = mc.sweep("gaussians", "knn", [10, 100, 1000], k=["0.66*n^0.8", "min(n, 4.1)"], **QUICK)
    assert table["k"].tolist()[1:] == [27, 5, 165, 5]
    assert [10, 100, 1000] in drawn(table, x="n")[1]
    with pytest.raises(InputError, match="needs an n"):
        mc.theory_rows("gaussians", "knn", k="n^0.5")


def test_the_excess_to_a_share_of_itself_falls_at_the_best_rate(path, simulated):
    for _ in range(2):
        table = mc.sweep(UNEVEN, "knn", [10**5, 10**6, 10**7], k="0.66*n^0.8", se="5%", out=path)
    assert len(simulated) == 3
    assert (table["excess_se"] <= 0.05 * table["excess"]).all()
    (fit,) = mc.slopes(table)
    assert abs(fit["slope"] + 0.8) < 4 * fit["slope_se"] < 0.2
    assert one(UNEVEN, "knn", 10**5, k=6601, se=0.05, out=path)["target_of"] is None


def test_the_best_k_and_a_warning_at_the_edge(caplog):
    table = mc.sweep(UNEVEN, "knn", [300, 10**4], k=[1, 9, 41, 51, 251], se=4e-4)
    small, large = mc.best_k(table)
    exact = min(
        mc.theory_rows(UNEVEN, "knn", n=300, k=[9, 41, 51, 251]), key=lambda row: row["error"]
    )
    assert 9 < small["k_low"] <= exact["k"] <= small["k_high"] < 251
    assert (large["best_k"], large["at_edge"]) == (251, True)
    assert caplog.text.count("edge of the grid") == 1
    assert [fit["of"] for fit in mc.slopes(table) if fit["k"] == "best"] == ["excess"]


def test_a_fixed_k_closes_on_its_limit_as_the_theory_says():
    table = mc.sweep("triangular:d=4", "knn", [10**12, 10**14, 10**16], repeats=2, queries=10**5)
    (fit,) = mc.slopes(table)
    assert abs(fit["slope"] + 0.5) < 4 * fit["slope_se"] < 0.1


def test_a_curve_against_a_setting_is_not_split_by_engine():
    parts = [("1", "direct"), ("2", "local"), ("3", "direct")]
    tables = [
        mc.sweep("gaussians", "knn", 100, grid={"d": [int(d)]}, engine=engine, se=0.01)
        for d, engine in parts
    ]
    assert len(mc.plot(pd.concat(tables), x="d").containers) == 1
