import csv
import json
import subprocess
import sys

import pytest

from montecarlo import cli
from montecarlo.claims import CLAIMS, nearest
from montecarlo.cli.flags import lists
from tests.support import BAYESGAP, REFERENCE, command


@pytest.fixture
def call(monkeypatch, capsys, tmp_path):
    """Run a command line in this process; gives its status, output and messages."""
    monkeypatch.chdir(tmp_path)

    def run(line):
        monkeypatch.setattr(sys, "argv", ["bayesgap", *line.split()])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        return stop.value.code or 0, *capsys.readouterr()

    return run


def test_lists_and_ranges():
    assert lists(n="1e2..1e4,50", m="0..2", ratio="0.25, inf") == {
        "n": [100, 1000, 10_000, 50],
        "m": [0, 1, 2],
        "ratio": [0.25, float("inf")],
    }


def test_the_columns_of_the_contract(call):
    line = f"--problem {REFERENCE}/triangular.toml --rule holdout --ratio inf --format"
    (exact,) = json.loads(call(f"theory {line} json")[1])
    cell = {
        "problem": "triangular",
        "rule": "holdout",
        "k": 1,
        "m": 1,
        "ratio": "inf",
        "quorum": None,
        "parts": None,
    }
    assert exact.items() >= (cell | {"n": None, "reject": None}).items()
    assert exact["lower"] == exact["bayes"] < exact["error"] < exact["upper"]
    (row,) = json.loads(call(f"sweep --n 1e9 {line} json")[1])
    assert (
        row.items()
        >= (
            cell
            | {
                "n": 10**9,
                "theory": exact["error"],
                "theory_applies": True,
                "engine": "local",
                "seed": 0,
            }
        ).items()
    )
    assert row["error_low"] < exact["error"] < row["error_high"]
    (row,) = csv.DictReader(call(f"sweep --n 1e9 {line} csv")[1].splitlines())
    assert (row["n"], row["ratio"], row["quorum"]) == ("1000000000", "inf", "")


def test_list(call):
    rows = json.loads(call("list --format json")[1])
    assert {row["name"] for row in rows} >= {"ripley", "edit-reject", *CLAIMS}


def test_sweep_plot_and_choose(call, tmp_path):
    status, out, err = call(
        "sweep --problem ripley --rule knn --n 3,30 --k 1,5 --se 0.01 --out a.csv"
    )
    assert (status, out.count("direct") > 0) == (0, True)
    assert err.count("Skipped") == 1
    assert call("plot a.csv")[0] == 0
    assert (tmp_path / "a.pdf").read_bytes().startswith(b"%PDF")
    (row,) = json.loads(
        call("choose --problem ripley --cost 0.2 --n 100 --k 1..3 --format json")[1]
    )
    assert (row["k"], row["quorum"]) in [(2, 2), (3, 3)]


def test_the_status_of_verify(call, monkeypatch, tmp_path):
    status, out, _ = call("verify nn-boundary myth-triangular --format csv")
    assert (status, [row["verdict"] for row in csv.DictReader(out.splitlines())]) == (
        0,
        ["holds", "refuted"],
    )
    assert (tmp_path / "bayesgap-report" / "report.html").exists()
    monkeypatch.setattr(nearest, "bisector_pieces", lambda x, y: {})
    assert call("verify nn-boundary")[0] == 1


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("sweep --problem gaussians --rule knn --n 5 --k 9", "k = 9"),
        ("sweep --problem gaussians --rule knn --n 10,000", "write 10000"),
        ("sweep --problem gaussians --rule knn --n ten", "'ten' is not a number"),
        ("sweep --problem gaussians --rule knn --n nan", "n must be"),
        ("sweep --problem gaussians --rule knn --n 10 --k 5..1", "must rise"),
        ("sweep --problem gaussians --rule knn --n 10 --k 1..1e15", "too long"),
        ("sweep --problem gaussians --rule knn --n 10 --engine fast", "unknown engine"),
        ("sweep --problem gaussians --rule knn --n 10 --jobs 0", "jobs must be"),
        ("sweep --problem gaussians --rule knn", "--n"),
        ("sweep --problem gaussians --rule reject --n 10 --k 4 --quorum 2", "quorum 2"),
        ("sweep --problem gaussians --rule holdout --n 10 --ratio -1", "ratio must be"),
        ("sweep --problem gaussians --rule fisher:threshold=best --n 10", "unknown threshold"),
        ("sweep --problem gaussians --rule knnn --n 10", "unknown rule"),
        ("sweep --problem gaussians --rule absent.py:Rule --n 10", "cannot load"),
        ("sweep --problem gaussians --rule math:pi --n 10", "fit and predict"),
        ("theory --problem gaussians --rule wilson", "ratio inf"),
        ("theory --problem absent.toml --rule knn", "absent.toml"),
        ("verify nn-limt", "did you mean nn-limit"),
        ("verify --lang fr", "unknown language"),
        ("plot absent.csv", "cannot read"),
        ("choose --problem gaussians", "either"),
    ],
)
def test_bad_input_gets_one_line(call, line, cause):
    status, out, err = call(line)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert cause in err


def test_an_unreachable_precision_shows_its_time():
    words = [
        BAYESGAP,
        *[
            "sweep",
            "--problem",
            "gaussians",
            "--rule",
            "knn",
            "--n",
            "10",
            "--se",
            "1e-9",
            "--engine",
            "direct",
        ],
    ]
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as process:
        message = next(line for line in process.stderr if "Compiling" not in line)
        process.kill()
    assert "years" in message


@pytest.mark.parametrize("line", ["--help", "list", "theory --problem gaussians --rule knn --n 10"])
def test_light_commands_load_nothing_heavy(line, monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    done = command(*line.split())
    loaded = {row.rpartition("|")[2].strip() for row in done.stderr.splitlines()}
    assert done.returncode == 0
    assert "typer" in loaded
    assert not loaded & {"numba", "pandas", "matplotlib", "sklearn"}
