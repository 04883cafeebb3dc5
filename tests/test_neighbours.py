import os
import platform
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from scipy.spatial import cKDTree

from montecarlo.neighbours import Index, walk
from tests import naive
from tests.support import ROOT
from theory import InputError

KERNELS = [("line", 1), ("tree", 1), ("tree", 2), ("tree", 7), ("scan", 2), ("scan", 30)]
KERNELS += [("lockstep", 2), ("lockstep", 5), ("cover", 2), ("cover", 30)]
SHAPES = {
    "normal": lambda rng, size: rng.standard_normal(size),
    "heavy": lambda rng, size: rng.standard_cauchy(size) ** 3,
    "grid": lambda rng, size: rng.integers(3, size=size).astype(float),
    "far": lambda rng, size: 1e9 + rng.integers(2**20, size=size) / 2**10,
    "last bits": lambda rng, size: 1 + rng.permutation(np.prod(size)).reshape(size) * 2.0**-52,
    "two far clusters": lambda rng, size: (
        rng.integers(2, size=(size[0], 1)) * 1e6 + rng.random(size)
    ),
    "constant column": lambda rng, size: rng.random(size) * (np.arange(size[1]) != 1),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("kernel", "d"), KERNELS)
def test_each_kernel_against_brute_force(kernel, d, shape):
    rng = np.random.default_rng(0)
    for n, ks in ((1, [1]), (17, [1, 2, 17]), (300, [1, 3, 9, 15, 101]), (2500, [1, 5, 40, 1100])):
        x, queries = SHAPES[shape](rng, (n, d)), SHAPES[shape](rng, (37 if n > 300 else 150, d))
        truth, index = naive.nearest(x, queries, max(ks)), Index(x, kernel=kernel)
        for k in ks:
            found = index.nearest(queries, k)
            if shape == "heavy":  # a far query's distances tie by rounding
                distances = [
                    np.linalg.norm(x[rows] - queries[:, None], axis=2)
                    for rows in (found, truth[:, :k])
                ]
                np.testing.assert_allclose(*distances, rtol=1e-14)
            else:
                np.testing.assert_array_equal(found, truth[:, :k])
                Index(x, kernel=kernel).search(queries, k, found.__setitem__)  # in any order
                np.testing.assert_array_equal(np.sort(found), np.sort(truth[:, :k]))


@pytest.mark.parametrize("shape", ["normal", "grid"])
@pytest.mark.parametrize(("kernel", "d"), KERNELS)
def test_stacked_samples_are_searched_apart(kernel, d, shape):
    rng = np.random.default_rng(1)
    x, queries = SHAPES[shape](rng, (5 * 210, d)), SHAPES[shape](rng, (5 * 23, d))
    pairs = enumerate(zip(np.split(x, 5), np.split(queries, 5), strict=True))
    truth = np.concatenate([210 * s + naive.nearest(own, asked, 3) for s, (own, asked) in pairs])
    np.testing.assert_array_equal(Index(x, 5, kernel).nearest(queries, 3), truth)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev"])
def test_the_scan_answers_among_ties_with_no_tree(metric, monkeypatch):
    rng = np.random.default_rng(2)
    x, queries = np.split(rng.integers(4, size=(60_020, 5)) * 0.25 + 7, [60_000])
    truth = {k: Index(x, kernel="tree", metric=metric).nearest(queries, k) for k in (1, 7, 12)}
    if metric != "chebyshev":  # by which a quarter of these points tie, and a tree is the faster
        monkeypatch.setattr("montecarlo.neighbours.index.build", None)
    for k, rows in truth.items():
        found = Index(x, kernel="scan", metric=metric).nearest(queries, k)
        np.testing.assert_array_equal(found, rows)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev"])
@pytest.mark.parametrize("away", [0, 30, 3000, 300_000])
def test_lockstep_where_rounding_decides(metric, away):
    """Nearly a lattice, of which a third lies away from the centre."""
    rng = np.random.default_rng(3)
    for blur in 10.0 ** -np.arange(1, 9):
        both = rng.integers(12, size=(3000, 3)) + blur * rng.standard_normal((3000, 3))
        both[::3] += away * np.pi
        x, queries = np.split(both, 2)
        order = {"euclidean": 2, "manhattan": 1, "chebyshev": np.inf}[metric]
        for k in (1, 4):
            found = Index(x, kernel="lockstep", metric=metric).nearest(queries, k)
            distances = np.linalg.norm(x[found] - queries[:, None], order, axis=2)
            truth = cKDTree(x).query(queries, range(1, k + 1), p=order)[0]
            np.testing.assert_allclose(distances, truth, rtol=1e-14)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev"])
@pytest.mark.parametrize("seed", range(12))
def test_the_cover_loses_no_neighbour(metric, seed):
    """Clusters of very different sizes and spreads, on a lattice, so that balls just touch."""
    rng = np.random.default_rng(seed)
    d, samples, (n, each) = rng.integers(2, 40), rng.integers(1, 4), rng.integers(20, 70, 2) ** 2
    clusters = rng.integers(2, 40)
    which = rng.choice(clusters, samples * (n + each), p=rng.dirichlet(np.ones(clusters)))
    centres = rng.integers(10 ** rng.integers(1, 8), size=(clusters, d))
    noise = rng.integers(1, 9, clusters)[which, None] * rng.integers(3, size=(len(which), d))
    x, queries = np.split(centres[which] + noise * 1.0, [samples * n])
    for k in (1, int(rng.integers(2, 150))):
        found = [Index(x, samples, name, metric).nearest(queries, k) for name in ("tree", "cover")]
        np.testing.assert_array_equal(*found)


def test_only_clusters_are_covered():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((4000, 40))
    clustered = x + 4 * rng.standard_normal((7, 40))[rng.integers(7, size=4000)]
    assert [Index(each)._best_kernel(each, 5) for each in (x, clustered)] == ["scan", "cover"]


@pytest.mark.parametrize("seed", range(40))
def test_the_kernels_agree_on_random_cases(seed):
    rng = np.random.default_rng(seed)
    d, samples, (n, each) = rng.integers(2, 8), rng.integers(1, 4), rng.integers(1, 60, 2) ** 2
    shape = SHAPES[rng.choice([name for name in SHAPES if name != "heavy"])]
    x, queries = np.split(shape(rng, (samples * (n + each), d)), [samples * n])
    k = int(rng.integers(1, min(n, 20) + 1))
    exact, rough = (Index(x, samples, name).nearest(queries, k) for name in ("tree", "lockstep"))
    np.testing.assert_array_equal(rough, exact)


@pytest.mark.parametrize("offset", [0, 1e6])
def test_lockstep_leaves_few_queries_to_the_exact_walk(offset, monkeypatch):
    x, queries = offset + np.random.default_rng(4).standard_t(3, (2, 5000, 3))
    exact, left = walk.walk, []
    monkeypatch.setattr(walk, "walk", lambda *args: left.append(args[4]) or exact(*args))
    np.testing.assert_array_equal(Index(x).nearest(queries, 5), cKDTree(x).query(queries, 5)[1])
    assert 0 < sum(left) < 150


@pytest.mark.parametrize("d", [1, 3, 8, 24])
def test_a_large_search_against_scipy(d):
    x, queries = np.split(np.random.default_rng(d).standard_t(3, (33_000, d)), [30_000])
    np.testing.assert_array_equal(Index(x).nearest(queries, 9), cKDTree(x).query(queries, 9)[1])


@pytest.mark.parametrize(("kernel", "d"), KERNELS)
def test_far_from_the_origin(kernel, d):
    x = 1e9 + np.arange(4.0)[:, None] * np.ones(d)
    assert Index(x, kernel=kernel).nearest(x + 0.1, 1).ravel().tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("scale", [1e-200, 1e200])
@pytest.mark.parametrize(("kernel", "d"), KERNELS)
def test_at_extreme_scales(kernel, d, scale):
    x, queries = np.random.default_rng(0).random((2, 300, d))
    found = Index(x * scale, kernel=kernel).nearest(queries * scale, 2)
    np.testing.assert_array_equal(found, naive.nearest(x, queries, 2))


@pytest.mark.parametrize(("kernel", "d"), KERNELS)
def test_copies_and_a_geometric_series(kernel, d):
    copies = np.ones((50_000, d))
    assert (Index(copies, kernel=kernel).nearest(copies, 3) == [0, 1, 2]).all()
    x = 2.0 ** -np.arange(501)[:, None] * np.ones(d)
    np.testing.assert_array_equal(
        Index(x, kernel=kernel).nearest(1.1 * x, 2), naive.nearest(x, 1.1 * x, 2)
    )


def python(code, folder, **environment):
    options = {"cwd": folder, "env": os.environ | environment, "text": True}
    return subprocess.check_output([sys.executable, "-B", "-c", code], **options).strip()


def test_a_helper_that_changes_in_another_file(tmp_path):
    header = "from montecarlo.neighbours.jit import helper, kernel\n"
    (tmp_path / "outer.py").write_text(header + "from inner import f\n@kernel\ndef g(): return f()")
    for value in "12":
        (tmp_path / "inner.py").write_text(header + f"@helper\ndef f(): return {value}")
        assert python("import outer; print(outer.g())", tmp_path) == value


def test_with_nowhere_to_cache(tmp_path):
    """Files stand where each cache folder would go, which stops even root."""
    shutil.copytree(ROOT / "montecarlo", tmp_path / "montecarlo", ignore=lambda *_: ["__pycache__"])
    for folder in [path for path in tmp_path.rglob("*") if path.is_dir()]:
        (folder / "__pycache__").touch()
    (home := tmp_path / "home").touch()
    code = "import montecarlo as mc; print(mc.KNN().fit([0, 1], ['a', 'b']).predict([0.9])[0])"
    assert (
        python(code, tmp_path, HOME=str(home), XDG_CACHE_HOME=str(home), NUMBA_CACHE_DIR="") == "b"
    )


def check_every_kernel():
    for kernel, d in (("tree", 2), ("lockstep", 3), ("scan", 30), ("cover", 30)):
        test_each_kernel_against_brute_force(kernel, d, "normal")
    test_each_kernel_against_brute_force("tree", 7, "grid")


on_x86 = pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="runs x86 code")


@on_x86
@pytest.mark.parametrize(("processor", "target"), [("haswell", "AVX2"), ("generic", "generic")])
def test_other_processors_give_the_same_neighbours(tmp_path, processor, target):
    code = "from tests.test_neighbours import check_every_kernel; check_every_kernel();"
    code += "from montecarlo.neighbours.target import TARGET; print(TARGET.name)"
    chosen = {"NUMBA_CPU_NAME": processor, "NUMBA_CPU_FEATURES": ""}
    assert python(code, ROOT, NUMBA_CACHE_DIR=str(tmp_path), **chosen) == target


@on_x86
def test_the_neon_kernels_are_right_and_compile_to_vectors(tmp_path):
    code = "import runpy; runpy.run_module('tests.neon', run_name='__main__')"
    assembly = python(code, ROOT, NUMBA_CACHE_DIR=str(tmp_path))
    assert "tbl\t" in assembly
    assert re.search(r"smin\tv\d+\.4s", assembly)
    blocks = re.split(r"\n\.LBB|\n\tb[.\t]", assembly)
    scan_loop = max(blocks, key=lambda block: len(re.findall(r"fmla\tv\d+\.4s", block)))
    assert scan_loop.count("fmla") >= 16
    assert not re.search(r"q\d+, \[sp", scan_loop)


@pytest.mark.parametrize(("kernel", "d"), [("scan", 20), ("lockstep", 2)])
def test_beyond_single_precision(kernel, d):
    x, queries = np.split(np.random.default_rng(0).standard_normal((20_065, d)), [20_000])
    queries[1, 0], queries[2], x[7], x[8] = 1e40, 1.1e45, 1e45, 2e45
    found = Index(x, kernel=kernel).nearest(queries, 1)
    np.testing.assert_array_equal(found[2:], naive.nearest(x, queries[2:], 1))


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_what_is_not_finite_never_reaches_a_kernel(bad):
    good, spoilt = np.ones((3, 2)), np.array([[0, 1], [bad, 2]])
    for points, queries in ((good, spoilt), (spoilt, good)):
        with pytest.raises(InputError):
            Index(points).nearest(queries, 1)
