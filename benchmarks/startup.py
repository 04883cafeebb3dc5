"""How long commands take to start, to compile, and to do a sweep."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import montecarlo as mc
from benchmarks.timing import header, medians, row, seconds

BAYESGAP = str(Path(sys.executable).with_name("bayesgap"))
SWEEP = "sweep --rule knn --n 1e5 --engine direct --queries 1e5 --problem gaussians:d="


def run(*command, **environment):
    subprocess.run(command, check=True, capture_output=True, env=os.environ | environment)


def main():
    commands = {"import scipy.stats": partial(run, sys.executable, "-c", "import scipy.stats")}
    for line in (
        "--help",
        "list",
        "theory --problem gaussians --rule knn",
        f"{SWEEP}2 --repeats 400",
    ):
        commands[f"bayesgap {line}"] = partial(run, BAYESGAP, *line.split())
    work = {"engine": "direct", "repeats": 400, "queries": 10**5}
    commands["that sweep, from Python"] = partial(mc.sweep, "gaussians:d=2", "knn", 10**5, **work)
    header("command", "seconds")
    for name, taken in medians(commands).items():
        row(f"`{name}`", taken)
    with tempfile.TemporaryDirectory() as folder:
        fresh = partial(run, BAYESGAP, NUMBA_CACHE_DIR=f"{folder}/cache")
        for name in ("the first `verify`", "the second `verify`"):
            row(name, seconds(partial(fresh, "verify", "--out", f"{folder}/report")))
        row(
            "then a sweep in a new dimension",
            seconds(partial(fresh, *f"{SWEEP}3 --repeats 2".split())),
        )
