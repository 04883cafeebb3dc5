import numpy as np
import pytest
from scipy import stats

from montecarlo.engines.exponential import exp
from montecarlo.engines.generator import Generator


def ours():
    return Generator(np.random.SFC64(0))


def test_the_normal_deviates_are_numpys_own():
    rng, numpys = ours(), np.random.Generator(np.random.SFC64(0))
    drawn = rng.standard_normal(out=np.empty(10**6))
    np.testing.assert_allclose(drawn, numpys.standard_normal(10**6), rtol=1e-15)
    np.testing.assert_array_equal(rng.random(5000), numpys.random(5000))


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
