import numpy as np
import pytest
from scipy import stats

from montecarlo.engines.exponential import exp
from montecarlo.engines.generator import Generator, _integers


def ours():
    return Generator(np.random.SFC64(0))


def test_the_normal_deviates_are_numpys_own():
    rng, numpys = ours(), np.random.Generator(np.random.SFC64(0))
    drawn = rng.standard_normal(out=np.empty(10**6))
    np.testing.assert_allclose(drawn, numpys.standard_normal(10**6), rtol=1e-15)
    np.testing.assert_array_equal(rng.random(5000), numpys.random(5000))


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: rng.standard_normal((700, 3)),
        lambda rng: rng.standard_normal(out=np.empty((700, 3), order="F")),
        lambda rng: rng.standard_normal(2000, np.float32),
        lambda rng: rng.normal([1, 2, 3], np.arange(700)[:, None], [700, 3]),
        lambda rng: rng.random((np.int64(700), 3)),
        lambda rng: rng.random(out=np.empty((700, 3))),
        lambda rng: rng.integers(7, 8, (701, 3), np.uint16),
        lambda rng: rng.integers(-(10**9), 2 * 10**9, 2001, np.int32, endpoint=True),
        lambda rng: rng.integers([1, 2, 3], 9, (700, 3)),
        lambda rng: rng.integers(2**40, size=2000),
        lambda rng: rng.integers(2, size=2000, dtype=bool),
        lambda rng: rng.choice(["a", "b", "c"], (700, 3), p=[0.2, 0.3, 0.5]),
    ],
)
def test_a_sampler_gets_what_numpy_would_give(draw):
    found, numpys = draw(ours()), draw(np.random.Generator(np.random.SFC64(0)))
    assert (found.shape, found.dtype) == (numpys.shape, numpys.dtype)
    if found.dtype.kind == "f":
        np.testing.assert_allclose(found, numpys, atol=1e-12)
    else:
        np.testing.assert_array_equal(found, numpys)


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: rng.normal(0, -1, 2000),
        lambda rng: rng.normal([0, 1], 1, (700, 3)),
        lambda rng: rng.standard_t(0, 2000),
        lambda rng: rng.integers(3, 3, 2000),
        lambda rng: rng.integers(120, 130, 2000, np.int8),
        lambda rng: rng.integers(-1, 5, 2000, np.uint8),
    ],
)
def test_a_sampler_is_refused_what_numpy_would_refuse(draw):
    with pytest.raises(ValueError):
        draw(ours())


@pytest.mark.parametrize(
    ("low", "high", "dtype"),
    [(0, 2, int), (-3, 3, int), (-128, -70, np.int8), (246, 255, np.uint8)],
)
def test_integers_are_even_and_independent(low, high, dtype):
    drawn, width = ours().integers(low, high, (500_001, 2), dtype, endpoint=True), high - low + 1
    pairs = (drawn.astype(int) - low) @ [width, 1]
    assert drawn.dtype == dtype
    assert stats.chisquare(np.bincount(pairs, minlength=width**2)).pvalue > 1e-4


def test_uneven_products_are_drawn_again():
    """Or else, at this width, every third number would be twice as likely."""
    rng, spare = ours(), np.empty(1, np.uint64)
    drawn = rng._filled(_integers, np.empty(10**5, int), spare, 0, np.uint16(3 * 2**14))
    assert stats.chisquare(np.bincount(drawn % 3)).pvalue > 1e-4


@pytest.mark.parametrize("df", [0.3, 1, 2, 4.5, 1e9])
def test_students_deviates(df):
    drawn = ours().standard_t(df, 200_001)
    assert stats.kstest(drawn, stats.t(df).cdf).pvalue > 1e-4
    assert stats.kstest(1.1 * drawn, stats.t(df).cdf).pvalue < 1e-4


def test_permutations_are_even():
    rng = ours()
    orders = np.array([rng.permutation(1024) for _ in range(4000)])
    assert (np.sort(orders) == np.arange(1024)).all()
    for place in (0, 500, 1023):
        assert stats.chisquare(np.bincount(orders[:, place] // 64)).pvalue > 1e-4
    assert abs(np.sum(orders == np.arange(1024)) - 4000) < 4 * np.sqrt(4000)


def test_the_exponential_is_numpys_to_rounding():
    x = np.r_[np.linspace(-700, 700, 100_001), 0, -1e-20, -800, -1e300]
    np.testing.assert_allclose(exp(x.copy()), np.exp(x), rtol=5e-16)
