"""What several test files share."""

import csv
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np

from montecarlo.sweeps import sweep_rows

ROOT = Path(__file__).parents[1]
REFERENCE = ROOT / "tests" / "reference"
BAYESGAP = str(Path(sys.executable).with_name("bayesgap"))


def reference_values(keep):
    """The rows of values.csv that `keep` accepts, with the problem's path and parsed options."""
    with (REFERENCE / "values.csv").open() as file:
        for row in csv.DictReader(file):
            options = {
                key: float(row[key]) for key in ("k", "m", "quorum", "ratio", "parts") if row[key]
            }
            rates = {key: float(row[key]) for key in ("error", "reject") if row[key]}
            row |= {"options": options, "rates": rates, "n": int(row["n"]) if row["n"] else None}
            row["path"] = REFERENCE / f"{row['problem']}.toml"
            if keep(row):
                yield row


def name_of(row):
    return "-".join(map(str, [row["problem"], row["rule"], row["n"], *row["options"].values()]))


def one(problem, rule, n, **options):
    (row,) = sweep_rows(problem, rule, n, **options)
    return row


def sigmas(row, value, uncertainty=0.0, measure="error"):
    """How many combined standard errors a row lies from a value."""
    return abs(row[measure] - value) / np.hypot(row[f"{measure}_se"], uncertainty)


def command(*words, program=BAYESGAP, **options):
    words = [program, *map(str, words)]
    return subprocess.run(words, capture_output=True, encoding="utf-8", check=False, **options)


def heed_interrupts():
    """For a child process: one started in the background inherits the ignoring of Ctrl-C."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
