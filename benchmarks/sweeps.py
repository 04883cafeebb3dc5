"""Two cores against one, and what a large grid spends on scheduling and saving."""

import tempfile
from functools import partial
from pathlib import Path

import montecarlo as mc
from benchmarks.timing import header, medians, row, seconds
from montecarlo.engines import direct
from montecarlo.engines.cell import Precision
from montecarlo.sweeps.grid import cells_of

WORK = {
    "direct, d = 1, N = 100": ("gaussians", "knn", 100, "direct", 10**5, 100),
    "direct, d = 2, N = 10⁵": ("gaussians:d=2", "knn", 10**5, "direct", 80, 10**5),
    "direct, d = 20, N = 10⁴": ("twonorm", "knn", 10**4, "direct", 40, 10**4),
    "Wilson, d = 2, N = 10⁴": ("ripley", "wilson", 10**4, "direct", 400, 10**4),
    "local, d = 1, N = 10⁹": ("gaussians", "knn", 10**9, "local", 4, 10**6),
    "local, d = 8, N = 10⁹": ("fukunaga-ii", "knn", 10**9, "local", 2, 10**6),
}


def main():
    header("work", "one core, s", "two cores, s", "ratio")
    for name, (*cell, engine, repeats, queries) in WORK.items():
        sweep = partial(mc.sweep, *cell, engine=engine, repeats=repeats, queries=queries)
        one, two = medians({jobs: partial(sweep, jobs=jobs) for jobs in (1, 2)}).values()
        row(name, one, two, one / two)
    print()
    header(
        "10,000 cells, one core", "bare simulation, s", "saved sweep, s", "overhead", "resuming, s"
    )
    sizes = range(100, 10_100)
    for repeats, queries in ((2, 100), (10, 1000)):
        cells, precision = cells_of("gaussians", "knn", n=sizes), Precision(None, repeats, queries)
        with tempfile.TemporaryDirectory() as folder:
            work = {"repeats": repeats, "queries": queries, "engine": "direct", "jobs": 1}
            sweep = partial(
                mc.sweep, "gaussians", "knn", sizes, out=Path(folder, "grid.csv"), **work
            )
            bare, whole = seconds(partial(simulate, cells, precision)), seconds(sweep)
            name = f"{repeats} samples of {queries} queries"
            row(name, bare, whole, f"{1 - bare / whole:.0%}", seconds(sweep))


def simulate(cells, precision):
    for cell in cells:
        block = 0
        while direct.units(cell, precision, block):
            direct.simulate([cell], precision, block)
            block += 1
