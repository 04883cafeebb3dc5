"""A user's rule: its random numbers, its stored rows, and the ways that it can fail."""

import pickle
import random
import sys
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest
from distributed import Client, LocalCluster
from scipy import stats
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import montecarlo as mc
from montecarlo import user_code
from montecarlo.sweeps import cluster, sweep_rows
from tests.support import command, one, sigmas
from theory import InputError, finite_reject_rates, load_problem

QUICK = {"repeats": 4, "queries": 200}
SHARED = np.random.default_rng(0)
CUT = "class Cut:\n def fit(s, x, y): {fit}\n def predict(s, x): return x[:, 0] > {cut}\n"


class Cut:
    def predict(self, x):
        return x[:, 0] > self.cut


class Kept(Cut):
    def __init__(self, make=np.random.default_rng, first=0):
        self.parts = {"source": make(first)}

    def fit(self, x, y):
        self.cut = stats.norm.ppf(self.parts["source"].random(), 1)


class Seeded(Cut):
    def __init__(self, seed=0):
        self.seed = seed

    def fit(self, x, y):
        self.cut = np.random.default_rng(self.seed).normal(1)


class DrawnAtOnce(Cut):
    def __init__(self, seed=0):
        self.cut = np.random.default_rng(seed).normal(1)

    def fit(self, x, y):
        pass


class Inherited(Seeded):
    seed = 0

    def __init__(self):
        pass


class Spawning(Cut):
    def __init__(self):
        self.source = np.random.default_rng(0)

    def fit(self, x, y):
        self.cut = self.source.spawn(1)[0].normal(1)


def drawing(draw):
    return type("Global", (Cut,), {"fit": lambda self, x, y: setattr(self, "cut", draw())})


@pytest.mark.parametrize(
    "rule",
    [
        Kept, Kept(), Kept(first=None), Kept(np.random.RandomState), Kept(random.Random),
        Seeded, Seeded(None), DrawnAtOnce, DrawnAtOnce(), Inherited, Spawning(),
        drawing(lambda: SHARED.normal(1)),
        drawing(lambda: np.random.normal(1)), drawing(lambda: random.gauss(1, 1)),  # noqa: NPY002
    ],
)  # fmt: skip
def test_a_random_rule_is_averaged_over_and_repeats(rule):
    states = lambda: pickle.dumps([np.random.get_state(), random.getstate(), SHARED])  # noqa: E731, NPY002
    before, work = states(), {"repeats": 600, "queries": 1000}
    row = one("gaussians", rule, 20, jobs=1, **work)
    assert sigmas(row, stats.norm.cdf(-(0.5**0.5))) < 4
    assert row == one("gaussians", rule, 20, jobs=3, **work)
    assert states() == before


class Mirrored(Seeded):
    """Cuts at 1 only if what it drew as it was made agrees with its seed."""

    def __init__(self, seed=0, random_state=False):
        self.seed, self.random_state = seed, random_state
        self.drawn = np.random.default_rng(seed).random()

    def fit(self, x, y):
        self.cut = (
            1 + 9 * (np.random.default_rng(self.seed).random() - self.drawn) + self.random_state
        )


@pytest.mark.parametrize("rule", [Mirrored, Mirrored(5)])
def test_a_rule_sees_one_seed_in_a_sample(rule):
    assert sigmas(one("gaussians", rule, 20, repeats=50, queries=500), stats.norm.cdf(-1)) < 4


def test_a_forest_in_a_pipeline_repeats():
    rule = make_pipeline(StandardScaler(), ExtraTreesClassifier(3))
    assert one("ripley", rule, 50, **QUICK) == one("ripley", rule, 50, **QUICK)


@pytest.mark.parametrize(
    "rule", [mc.Reject(3, 3), make_pipeline(StandardScaler(), mc.Reject(3, 3))], ids=repr
)
def test_a_rule_that_rejects(rule):
    row = one("gaussians", rule, 50, repeats=150, queries=300)
    error, reject = finite_reject_rates(load_problem("gaussians"), 50, 3, 3).value
    assert max(sigmas(row, error), sigmas(row, reject, measure="reject")) < 4


def test_a_rule_with_lazy_imports_repeats_and_travels(tmp_path):
    (tmp_path / "unseeded.py").write_text("import numpy as np\nRNG = np.random.default_rng()")
    code = CUT.format(fit="s.cut = unseeded.RNG.normal(1)", cut="s.cut")
    (tmp_path / "idle.py").write_text("lazy import unseeded\nlazy import absent\n" + code)
    words = [
        "sweep",
        "--problem",
        "gaussians",
        "--rule",
        "idle.py:Cut",
        "--n",
        "20",
        "--se",
        "0.03",
    ]
    first, second = (command(*words, "--format", "csv", cwd=tmp_path) for _ in range(2))
    assert (first.returncode, first.stdout) == (0, second.stdout)
    rule = user_code.imported(str(tmp_path / "idle.py"), "Cut", "rule")
    assert pickle.loads(user_code.by_value(rule)).__name__ == "Cut"


@pytest.mark.parametrize("as_script", [False, True])
def test_a_row_is_reused_only_while_the_rule_behaves_alike(tmp_path, as_script):
    script = "import montecarlo as mc\nCUT = {}\n" + CUT.format(fit="pass", cut="CUT")
    script += "mc.sweep('gaussians', Cut, 50, se=0.01, out='a.csv')"
    (tmp_path / "rules").mkdir()
    (tmp_path / "rules/cut.py").write_text(
        "import helper\n" + CUT.format(fit="pass", cut="helper.CUT")
    )
    words = "sweep --problem gaussians --rule rules/cut.py:Cut --n 50 --se 0.01 --out a.csv"
    for cut, rows in (("1", 1), ("1", 1), ("1.02", 2), ("1000.", 3)):
        (tmp_path / "rules/helper.py").write_text(f"CUT = {cut}")
        (tmp_path / "script.py").write_text(script.format(cut))
        if as_script:
            command("script.py", cwd=tmp_path, program=sys.executable)
        else:
            command(*words.split(), cwd=tmp_path)
        assert len(mc.read_results(tmp_path / "a.csv")) == rows


@pytest.mark.parametrize(
    ("code", "rows"),
    [
        (CUT.format(fit="len(y) > 50 and sys.exit()", cut=1), 1),
        ("sys.exit(0)", 0),
        (CUT.format(fit="pass", cut=1) + " def __init__(s): sys.exit()", 0),
    ],
)
def test_a_rule_that_exits(tmp_path, code, rows):
    (tmp_path / "cut.py").write_text("import sys\n" + code)
    words = "sweep --problem gaussians --rule cut.py:Cut --n 20,99 --se 0.01 --format csv"
    done = command(*words.split(), cwd=tmp_path)
    assert (done.returncode, done.stdout.count("bayesgap-sweep")) == (2, rows)
    assert "SystemExit" in done.stderr


@pytest.mark.parametrize("name", ["cached", "my-rule", "random"])
def test_a_file_with_cached_kernels(tmp_path, name):
    code = "import numba\n@numba.njit(cache=True)\ndef one(x): return x.sum() * 0 + 1\n"
    (tmp_path / "in").mkdir()
    (tmp_path / f"in/{name}.py").write_text(code + CUT.format(fit="pass", cut="one(x)"))
    words = f"sweep --problem gaussians --rule in/{name}.py:Cut --n 20 --se 0.01".split()
    assert [command(*words, cwd=tmp_path).returncode for _ in range(2)] == [0, 0]
    if name == "cached":
        own = "import cached, numpy; cached.one(numpy.ones((2, 1)))"
        assert command("-c", own, cwd=tmp_path / "in", program=sys.executable).returncode == 0


class Failing(Cut):
    cut = 1

    def fit(self, x, y):
        assert len(y) < 50


def failing_sweep():
    return sweep_rows("gaussians", Failing, [20, 99], **QUICK)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_failure_reaches_the_parent_of_a_pool():
    with ProcessPoolExecutor(1) as pool, pytest.raises(mc.SweepFailed, match="n = 99") as failure:
        pool.submit(failing_sweep).result(120)
    assert [row["n"] for row in failure.value.rows] == [20]


def test_a_clusters_troubles_are_told_plainly(tmp_path, monkeypatch):
    (tmp_path / "only_here.py").write_text(CUT.format(fit="pass", cut=1))
    (tmp_path / "fatal.py").write_text("import os\n" + CUT.format(fit="os._exit(1)", cut=1))
    monkeypatch.setattr(cluster, "MOST_PATIENCE", 8)
    options = {"n_workers": 1, "host": "127.0.0.1", "dashboard_address": None, "silence_logs": 60}
    with (
        LocalCluster(**options, scheduler_kwargs={"allowed_failures": 0}) as own,
        Client(own) as client,
    ):
        words = f"sweep --problem gaussians --n 20 --se 0.01 --scheduler {own.scheduler_address}"
        done = command(*words.split(), "--rule", "only_here:Cut", "--rule", "knn", cwd=tmp_path)
        assert (done.returncode, "knn" in done.stdout) == (2, True)
        assert "cannot load your rule" in done.stderr and "Traceback" not in done.stderr
        assert command(*words.split(), "--rule", "only_here.py:Cut", cwd=tmp_path).returncode == 0
        done = command(*words.split(), "--rule", "fatal.py:Cut", cwd=tmp_path)
        assert (done.returncode, "killed" in done.stderr) == (2, True)
        own.scale(0)
        own.sync(own._correct_state)
        with pytest.raises(InputError, match="has no workers"):
            sweep_rows("gaussians", "knn", 20, scheduler=client)
