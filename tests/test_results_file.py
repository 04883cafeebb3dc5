import csv
import errno
import resource
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pandas as pd
import pytest

import montecarlo as mc
from montecarlo.sweeps import sweep_rows
from montecarlo.sweeps.results_file import results_file
from tests.support import BAYESGAP, REFERENCE, command, heed_interrupts
from theory import InputError, Problem, load_problem

QUICK = {"repeats": 3, "queries": 50, "engine": "direct"}
LONG = [
    "sweep",
    "--problem",
    "ripley",
    "--rule",
    "knn",
    "--engine",
    "direct",
    "--repeats",
    "30",
    "--queries",
    "2e4",
    "--n",
]
LONG += [",".join(map(str, range(1000, 1040))), "--out"]


def test_a_wider_grid_adds_only_what_is_missing(path, simulated):
    sweep_rows("gaussians", "knn", 20, out=path, **QUICK)
    wide = sweep_rows("gaussians", "knn", [10, 20, 30], out=path, **QUICK)
    assert simulated == [20, 10, 30]
    assert wide == sweep_rows("gaussians", "knn", [10, 20, 30], **QUICK)
    assert pd.read_csv(path)["error"].tolist() == pytest.approx([row["error"] for row in wide])


def test_other_runs_stay_beside_this_one(path):
    same_name = Problem("gaussians", load_problem("gaussians:shift=1").law)
    runs = [
        ("gaussians", {}),
        ("gaussians", {"seed": 1}),
        ("gaussians", {"queries": 60}),
        (same_name, {}),
    ]
    errors = [
        sweep_rows(p, "knn", 20, out=path, **QUICK | options)[0]["error"] for p, options in runs
    ]
    assert len(set(errors)) == 4
    assert mc.read_results(path)["error"].tolist() == errors


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_run_carries_on(path, tmp_path, stop):
    words = [BAYESGAP, *LONG, path]
    with subprocess.Popen(words, stdout=subprocess.DEVNULL, preexec_fn=heed_interrupts) as process:
        while not path.exists() and process.poll() is None:
            time.sleep(0.005)
        process.send_signal(stop)
    assert 0 < len(mc.read_results(path)) < 40
    assert command(*LONG, path).stdout == command(*LONG, tmp_path / "unbroken.csv").stdout
    assert path.read_bytes() == (tmp_path / "unbroken.csv").read_bytes()
    assert {each.name for each in tmp_path.iterdir()} == {"results.csv", "unbroken.csv"}


def test_a_full_disk_leaves_the_file_whole(path):
    sweep_rows("ripley", "knn", 20, out=path, **QUICK)
    done = command(
        *LONG, path, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000))
    )
    assert done.returncode == 2
    assert "cannot save" in done.stderr
    assert "1039" in done.stdout
    assert 1 <= len(mc.read_results(path)) < 40


@pytest.mark.parametrize("content", [b"name,score\nAda,3\n", b"\xff\xfe\x00binary", b"\n"])
def test_a_file_that_is_not_ours_is_left_alone(path, content):
    path.write_bytes(content)
    with pytest.raises(InputError, match="is not a"):
        sweep_rows("gaussians", "knn", 20, out=path, **QUICK)
    assert path.read_bytes() == content


def test_a_file_in_use_is_refused(path):
    with results_file(path):
        done = command(*LONG, path)
    assert done.returncode == 2
    assert "in use" in done.stderr


def test_after_a_spreadsheet_has_saved_it(path, simulated):
    grid = "gaussians", "holdout", 10**12
    sweep_rows(*grid, m=[0, 1], ratio="inf", out=path)
    table = pd.read_csv(path).iloc[::-1, ::-1].assign(remark=["mine", "also, mine"])
    text = table.to_csv(index=False, lineterminator="\r\n", float_format="%.15G") + ",,,\r\n"
    path.write_text(
        text.replace("1000000000000", "1E+12").replace("True", "TRUE"), "utf-8-sig", newline=""
    )
    assert len(sweep_rows(*grid, m=[0, 1, 2], ratio="inf", out=path)) == 3
    assert len(simulated) == 3
    assert pd.read_csv(path)["remark"].tolist()[:2] == ["mine", "also, mine"]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text.replace(",knn,", ',"knn,') * 2, "line 2"),
        (lambda text: text.replace(",20,", ",twenty,"), "line 2: n cannot be 'twenty'"),
        (lambda text: text[:-30], "line 2 has"),
        (lambda text: text.replace("sweep-1", "sweep-9"), "format 'bayesgap-sweep-9'"),
        (lambda text: text.replace(",seed,", ",sead,"), "no 'seed'"),
    ],
)
def test_damage_is_named(path, damage, cause):
    sweep_rows("gaussians", "knn", 20, out=path, **QUICK)
    path.write_text(damage(path.read_text()))
    with pytest.raises(InputError, match=cause):
        mc.read_results(path)


@pytest.mark.parametrize("name", ["=1+1", "'quoted", 'a,"b"\nc', "两类", "NA", " padded "])
def test_a_name_stays_text(path, name, simulated):
    problem = Problem(name, load_problem("gaussians").law)
    for _ in range(2):
        sweep_rows(problem, "knn", 20, out=path, **QUICK)
    assert simulated == [20]
    assert mc.read_results(path)["problem"].tolist() == [name]
    with path.open(encoding="utf-8") as file:
        assert not next(csv.DictReader(file))["problem"].startswith("=")


def test_the_first_releases_rows_are_kept_and_run_again(path, caplog):
    shutil.copy(REFERENCE / "results-1.csv", path)
    caplog.set_level("INFO")
    for _ in range(2):
        rows = sweep_rows("gaussians", ["knn", "reject"], [100, 10**9], k=3, out=path)
    assert caplog.text.count("4 cells were run by another version") == 1
    before = (REFERENCE / "results-1.csv").read_bytes().splitlines()
    assert all(map(bytes.startswith, path.read_bytes().splitlines(), before, strict=False))
    table = mc.read_results(path)
    assert table["version"].tolist() == ["0.1.0"] * 4 + [rows[0]["version"]] * 4
    drawn = [bars.lines[0].get_ydata() for bars in mc.plot(table[::-1], x="n").containers]
    assert sorted(y for ys in drawn for y in ys) == sorted(row["error"] for row in rows)


@pytest.mark.parametrize("stale", [False, True])
def test_what_is_saved_during_a_run_is_kept(path, stale):
    sweep_rows("gaussians", "knn", 20, out=path, **QUICK)
    opened, edits = pd.read_csv(path), []

    def edit(done, total):
        if not edits and len(now := pd.read_csv(path)) > 1:
            edits.append((opened if stale else now).assign(remark="mine"))
            edits[0].to_csv(path, sep=";", decimal=",", index=False)

    sweep_rows("gaussians", "knn", range(21, 400), out=path, progress=edit, jobs=1, **QUICK)
    table = mc.read_results(path)
    assert table["n"].tolist() == list(range(20, 400))
    assert (table["remark"] == "mine").sum() == len(edits[0]) < len(table)


def test_rows_that_the_file_will_not_take(path, monkeypatch, caplog, simulated):
    sweep_rows("gaussians", "knn", 20, out=path, **QUICK)
    before, replace = path.read_bytes(), Path.replace

    def refuse(draft, target):
        if target == path:
            raise PermissionError(errno.EACCES, "in use by a spreadsheet")
        return replace(draft, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", refuse)
        assert len(sweep_rows("gaussians", "knn", [20, 30, 40], out=path, **QUICK)) == 3
    assert path.read_bytes() == before
    assert "in use by a spreadsheet" in caplog.text and "results-rescued.csv" in caplog.text
    assert mc.read_results(path.with_stem("results-rescued"))["n"].tolist() == [30, 40]
    sweep_rows("gaussians", "knn", [20, 30, 40], out=path, **QUICK)
    assert mc.read_results(path)["n"].tolist() == simulated == [20, 30, 40]


def test_a_file_that_is_spoilt_during_a_run_is_left_alone(path):
    sweep_rows(
        "gaussians", "knn", 20, out=path, progress=lambda *_: path.write_text("a,b"), **QUICK
    )
    assert path.read_text() == "a,b"
    assert len(mc.read_results(path.with_stem("results-rescued"))) == 1


def test_a_read_only_file_is_refused(path, simulated):
    sweep_rows("gaussians", "knn", 20, out=path, **QUICK)
    path.chmod(0o444)
    with pytest.raises(InputError, match="read-only"):
        sweep_rows("gaussians", "knn", 30, out=path, **QUICK)
    assert simulated == [20]
