"""On machines, and in processes, that are not ours alone."""

import os
import resource
import sys
import threading

import pytest
from threadpoolctl import threadpool_info

from montecarlo.sweeps import sweep_rows
from tests.support import command
from theory import InputError, Problem, machine
from theory.distributions import Gaussian
from theory.integration import sampling


def test_a_users_own_numba_code_still_works():
    code = """
import numba, montecarlo as mc
mc.KNN().fit([0, 1], [0, 1]).predict([0])

@numba.experimental.jitclass([("x", numba.float64)])
class Box:
    def __init__(self): self.x = 1.0

assert Box().x + numba.vectorize(lambda a: a + 1)(1) == 3
"""
    done = command("-c", code, program=sys.executable)
    assert done.returncode == 0, done.stderr


def test_blas_gets_its_threads_back_from_runs_that_overlap():
    before, started, may_end = threadpool_info(), threading.Event(), threading.Event()

    def linger(*_):
        started.set()
        may_end.wait()

    second = threading.Thread(target=lambda: sweep_rows("flat", "knn", 9, progress=linger))
    sweep_rows(
        "flat", "knn", 9, progress=lambda *_: started.is_set() or second.start() or started.wait()
    )
    may_end.set()
    second.join()
    assert threadpool_info() == before


@pytest.mark.parametrize("encoding", ["cp1252", "gbk", "ascii"])
@pytest.mark.parametrize("line", ["list", "--help", "sweep --help", "list --format csv"])
def test_output_under_a_windows_code_page(line, encoding):
    done = command(*line.split(), env=os.environ | {"PYTHONIOENCODING": encoding}, errors="replace")
    assert (done.returncode, done.stderr) == (0, "")
    assert "(k, k′)" in done.stdout or "csv" not in line


@pytest.mark.parametrize(("folder", "limit", "usage", "cached"), machine.MEMORY_FILES)
def test_a_containers_memory(tmp_path, monkeypatch, folder, limit, usage, cached):
    (group := tmp_path / folder / "pod" / "box").mkdir(parents=True)
    for place, most in ((group, "max"), (group.parent, 2**30)):
        (place / limit).write_text(f"{most}\n")
        (place / usage).write_text(f"{2**29}\n")
        (place / "memory.stat").write_text(f"anon 1\n{cached} {2**28}\n")
    (tmp_path / "own").write_text(f"0:{folder}:/pod/box\n")
    monkeypatch.setattr(machine, "CGROUPS", tmp_path)
    monkeypatch.setattr(machine, "MEMBERSHIP", tmp_path / "own")
    with pytest.raises(InputError, match=r"0\.81 GB is free"):
        sweep_rows("gaussians", "knn", 2 * 10**7, engine="direct")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces it")
def test_a_limit_on_address_space():
    words = ["sweep", "--problem", "gaussians", "--rule", "knn", "--n", "5e7", "--engine", "direct"]
    done = command(*words, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2**32,) * 2))
    assert (done.returncode, "would fit" in done.stderr) == (2, True)


@pytest.mark.parametrize("engine", ["direct", "local"])
def test_one_job_is_one_thread_for_a_sampled_integral_too(monkeypatch, engine):
    sizes, pool = set(), sampling.ThreadPoolExecutor
    monkeypatch.setattr(sampling, "ThreadPoolExecutor", lambda n: sizes.add(n) or pool(n))
    laws = [Gaussian([9 * i, 0, i * i], [1, 2 + i, len(engine)]) for i in range(3)]
    sweep_rows(Problem.from_distributions(laws), "knn", 50, engine=engine, se=0.01, jobs=1)
    assert sizes == {1}


def test_the_default_jobs_follow_a_limit_on_cores():
    """joblib takes the least of the affinity, a container's quota and this variable."""
    code = "from montecarlo.limits import cores; print(cores(None), cores(3))"
    limited = os.environ | {"LOKY_MAX_CPU_COUNT": "1"}
    assert command("-c", code, program=sys.executable, env=limited).stdout.split() == ["1", "3"]


def test_work_that_is_shared_out_is_done_once_and_a_failure_stops_it():
    done = []
    machine.share_out(done.append, range(1000), 3)
    assert sorted(done) == list(range(1000))
    with pytest.raises(ZeroDivisionError):
        machine.share_out(lambda i: 1 / (i - 5), range(1000), 3)


def test_a_search_works_in_a_forked_process():
    code = """
import multiprocessing, numpy as np, montecarlo as mc
x = np.random.default_rng(0).random((50_000, 3))
def score(): return mc.KNN(jobs=2).fit(x, x[:, 0] > 0.5).score(x, x[:, 0] > 0.5)
score()
with multiprocessing.get_context("fork").Pool(1) as pool:
    assert pool.apply_async(score).get(60) == 1
"""
    done = command("-c", code, program=sys.executable)
    assert done.returncode == 0, done.stderr
