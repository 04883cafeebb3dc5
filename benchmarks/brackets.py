"""`bayesgap bracket` on CSV files of 20 columns, from the command's start to its end."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.timing import header, row
from montecarlo.language import power
from theory import load_problem

TABLES = [(10**4, 2), (10**4, 10), (10**6, 3)]  # rows and classes


def write(path, n, classes):
    x, y = load_problem(f"gaussians:d=20,classes={classes}").sample(n, 0)
    line = "{:.6f}," * 20 + "{}\n"
    with path.open("w") as file:
        file.write(",".join(f"x{i}" for i in range(20)) + ",label\n")
        file.writelines(line.format(*point, label) for point, label in zip(x, y, strict=True))


def main():
    header("rows", "classes", "seconds", "peak GB")
    for n, classes in TABLES:
        with tempfile.TemporaryDirectory() as folder:
            write(path := Path(folder, "data.csv"), n, classes)
            words = sys.executable, "-m", "montecarlo", "bracket", path, "--label", "label"
            started = time.perf_counter()
            child = subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            _, status, usage = os.wait4(child.pid, 0)
            assert status == 0
            row(power(n), classes, time.perf_counter() - started, usage.ru_maxrss / 2**20)
