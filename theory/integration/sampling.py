"""Expectations by randomised sampling, where no quadrature reaches."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial

import numpy as np

from theory.basics import Array, Integral
from theory.distributions import Mixture
from theory.integration.quadrature import Integrand

STREAMS = 16
STANDARD_ERRORS = 5.0  # Student's t with 15 degrees of freedom exceeds this once in 6,000
TARGET = 2e-5
BATCH = 2**13
MOST_NUMBERS = 2**32  # coordinates drawn, which takes about a minute
SITES = 2**15


def by_sobol(mixture: Mixture, g: Integrand) -> Integral:
    """E[g] over independently scrambled Sobol' sequences, spread over each component in turn."""
    stage = partial(_sobol_stage, mixture, lambda x, eta: g(x, eta).mean(axis=0))
    return doubling(stage, _most_batches(mixture))


def by_histogram(mixture: Mixture, f: Callable[[Array], Array]) -> Integral:
    """The same for two classes, whose posterior is one number: its histogram serves every f."""
    p = np.linspace(0, 1, SITES + 1)
    values = f(np.c_[p, 1 - p])
    found = doubling(lambda *span: _histogram(mixture, *span) @ values, _most_batches(mixture))
    bends = values[1::2] - (values[:-1:2] + values[2::2]) / 2  # what half the sites would miss
    lattice_error = np.max(_histogram(mixture, 0, 1).mean(axis=0)[1::2] @ abs(bends))
    return Integral(found.value, found.accuracy + float(lattice_error))


def doubling(stage: Callable[[int, int], Array], most_batches: int) -> Integral:
    """Double the batches until the streams' means agree, or the budget ends.

    `stage(start, stop)` gives each stream's sum over that span of its batches.
    """
    sums, done = stage(0, 1), 1
    while True:
        error = STANDARD_ERRORS * sums.std(axis=0, ddof=1).max() / done / np.sqrt(STREAMS)
        error += 1 / (STREAMS * done * BATCH)  # for a region that no point has met
        if error <= 0.95 * TARGET or 2 * done > most_batches:
            return Integral(sums.mean(axis=0) / done, float(error))
        sums, done = sums + stage(done, 2 * done), 2 * done


@lru_cache(maxsize=24)
def _histogram(mixture: Mixture, start: int, stop: int) -> Array:
    def shared_between_sites(_: Array, eta: Array) -> Array:
        site, share = np.divmod(eta[:, 0] * (SITES - 1e-9), 1)
        sites = np.r_[site, site + 1].astype(int)
        return np.bincount(sites, np.r_[1 - share, share] / len(eta), SITES + 1)

    return _sobol_stage(mixture, shared_between_sites, start, stop)


def _sobol_stage(mixture: Mixture, summary: Integrand, start: int, stop: int) -> Array:
    def stream(rng: np.random.Generator) -> Array:
        total = np.zeros(())
        for component, weight in zip(mixture.components, mixture.weights, strict=True):
            sobol = mixture.scramble(rng)
            for _ in range(start):  # SciPy's fast_forward fails on sequences of over 32 bits
                sobol.random(BATCH)
            for _ in range(start, stop):
                x = component.from_uniform(sobol.random(BATCH))
                total = total + weight * summary(x, mixture.posterior(x))
        return total

    with ThreadPoolExecutor(4) as pool:
        return np.array(list(pool.map(stream, np.random.default_rng(0).spawn(STREAMS))))


def _most_batches(mixture: Mixture) -> int:
    return MOST_NUMBERS // (STREAMS * BATCH * len(mixture.components) * mixture.dim)
