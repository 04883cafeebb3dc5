"""Expectations by randomised sampling, where no quadrature reaches."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from theory.basics import Array, Integral
from theory.distributions import Mixture
from theory.integration.quadrature import Integrand

STREAMS = 16
STANDARD_ERRORS = 5.0  # Student's t with 15 degrees of freedom exceeds this once in 6,000
TARGET = 2e-5
BATCH = 2**13
MOST_NUMBERS = 2**32  # coordinates drawn, which takes about a minute


def by_sobol(mixture: Mixture, g: Integrand) -> Integral:
    """E[g] over independently scrambled Sobol' sequences, spread over each component in turn."""

    def stream(rng: np.random.Generator) -> Callable[[], Array]:
        sequences = [mixture.scramble(rng) for _ in mixture.components]

        def batch() -> Array:
            pairs = zip(mixture.components, sequences, strict=True)
            points = (component.from_uniform(sobol.random(BATCH)) for component, sobol in pairs)
            return mixture.weights @ [g(x, mixture.posterior(x)).mean(axis=0) for x in points]

        return batch

    streams = [stream(rng) for rng in np.random.default_rng(0).spawn(STREAMS)]
    cost = STREAMS * BATCH * len(mixture.components) * mixture.dim
    return pooled(streams, most_batches=MOST_NUMBERS // cost)


def pooled(streams: Sequence[Callable[[], Array]], most_batches: int) -> Integral:
    """Double the batches taken from each stream until their means agree, or the budget ends."""
    sums, done, more = np.zeros(()), 0, 1
    with ThreadPoolExecutor() as pool:
        while True:
            parts = pool.map(lambda batch, n=more: sum(batch() for _ in range(n)), streams)
            sums, done = sums + np.array(list(parts)), done + more
            means = sums / done
            error = STANDARD_ERRORS * means.std(axis=0, ddof=1).max() / np.sqrt(len(streams))
            error += 1 / (len(streams) * done * BATCH)  # for a region that no point has met
            if error <= TARGET or 2 * done > most_batches:
                return Integral(means.mean(axis=0), float(error))
            more = done
