"""Expectations by randomised sampling, where no quadrature reaches."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial
from itertools import starmap
from typing import NamedTuple

import numpy as np

from theory import machine
from theory.basics import Array, Integral
from theory.distributions import Mixture
from theory.distributions.proposal import RARE, Proposal, Weighted, errors_are_rare, for_overlaps
from theory.integration.progress import Progress
from theory.integration.quadrature import Integrand

STREAMS = 16
STANDARD_ERRORS = 5.0  # Student's t with 15 degrees of freedom exceeds this once in 6,000
BATCH = 2**12
KEPT_NUMBERS = 2**23  # a stage with fewer posteriors, by class, is kept for the next integral
MOST_NUMBERS = 2**32  # coordinates drawn, which takes about a minute
CHERNOFF_SLACK = 100  # a weighted error is at most Chernoff's bound, some tens of times its mean
SITES = 2**15


class Effort(NamedTuple):
    """How far to take a sampled integral: to both accuracies, or to the end of its budget."""

    accuracy: float = 2e-5
    relative: float = 0.01  # as a share of the largest value
    most_batches: int = 2**20
    seed: int = 0
    most_plain_batches: int = 256  # from a sampler: 17 million points, for about 2e-4


FULL = Effort()


def by_sobol(mixture: Mixture, g: Integrand, effort: Effort = FULL) -> Integral:
    """E[g] over independently scrambled Sobol' sequences, spread over each component in turn."""
    stage = partial(_stage, _batches, mixture, effort.seed, lambda x, w, eta: w @ g(x, eta))
    return _doubling(mixture, stage, effort)


def by_posteriors(mixture: Mixture, f: Callable[[Array], Array], effort: Effort) -> Integral:
    """The same for a function of the posterior alone, so that the first nodes can be kept."""
    stage = partial(_stage, _posteriors, mixture, effort.seed, lambda w, eta: w @ f(eta))
    return _doubling(mixture, stage, effort)


def by_histogram(mixture: Mixture, f: Callable[[Array], Array]) -> Integral:
    """The same for two classes, whose posterior is one number: its histogram serves every f."""
    return _on_lattice(partial(_histogram, mixture), f, partial(_doubling, mixture, effort=FULL))


def by_plain_draws(
    draw: Callable[[int, np.random.Generator], Array],
    classes: int,
    f: Callable[[Array], Array],
    effort: Effort,
) -> Integral:
    """E[f(posterior)] where posteriors can only be drawn, as `draw(n, rng)`."""
    finish = partial(doubling, effort=effort, most_batches=effort.most_plain_batches)
    if classes == 2:
        return _on_lattice(partial(_plain_histogram, draw, effort.seed), f, finish)
    return finish(partial(_stage, _plain_batches, draw, effort.seed, lambda w, eta: w @ f(eta)))


def _on_lattice(
    histogram: Callable[[int, int], Array],
    f: Callable[[Array], Array],
    finish: Callable[[Callable[[int, int], Array]], Integral],
) -> Integral:
    p = np.linspace(0, 1, SITES + 1)
    values = f(np.c_[p, 1 - p])
    found = finish(lambda *span: histogram(*span) @ values)
    bends = values[1::2] - (values[:-1:2] + values[2::2]) / 2  # what half the sites would miss
    lattice_error = np.max(histogram(0, 1).mean(axis=0)[1::2] @ abs(bends))
    return Integral(found.value, found.accuracy + float(lattice_error))


def doubling(
    stage: Callable[[int, int], Array],
    effort: Effort,
    most_batches: int,
    sought: Proposal | None = None,
) -> Integral:
    """Double the batches until the streams' means agree, or the budget ends.

    `stage(start, stop)` gives each stream's sum over that span of its batches. `sought` is how its
    points were drawn, if they sought out rare errors.
    """
    progress, most_batches = Progress(), min(most_batches, effort.most_batches)
    sums, done = stage(0, 1), 1
    while True:
        value = sums.mean(axis=0) / done
        size, point = float(np.max(abs(value))), 1.0
        if sought:
            point = min(sought.typical_weight, CHERNOFF_SLACK * size or np.inf)
        error = STANDARD_ERRORS * sums.std(axis=0, ddof=1).max() / done / np.sqrt(STREAMS)
        error += point / (STREAMS * done * BATCH)  # for a region that no point has met
        # A value near 0 has no relative accuracy, and is held to a hundredth of the Bayes error's.
        size = max(size, (sought.bayes_error if sought else RARE) / 100)
        target = min(effort.accuracy, effort.relative * size)
        if error <= 0.95 * target or 2 * done > most_batches:
            return Integral(value, float(error))
        # The error falls about as the power 2/3 of the work, which doubles at each step.
        progress.report(
            max(2 ** -np.ceil(1.5 * np.log2(error / 0.95 / target)), done / most_batches)
        )
        sums, done = sums + stage(done, 2 * done), 2 * done


def _doubling(mixture: Mixture, stage: Callable[[int, int], Array], effort: Effort) -> Integral:
    sought = for_overlaps(mixture) if errors_are_rare(mixture) else None
    return doubling(stage, effort, MOST_NUMBERS // (_points(mixture) * mixture.dim), sought)


@lru_cache(maxsize=24)
def _histogram(mixture: Mixture, start: int, stop: int) -> Array:
    return _stage(_posteriors, mixture, 0, _shared_between_sites, start, stop)


@lru_cache(maxsize=24)
def _plain_histogram(draw: Callable[..., Array], seed: int, start: int, stop: int) -> Array:
    return _stage(_plain_batches, draw, seed, _shared_between_sites, start, stop)


def _shared_between_sites(weights: Array, eta: Array) -> Array:
    site, share = np.divmod(eta[:, 0] * (SITES - 1e-9), 1)
    masses = np.r_[(1 - share) * weights, share * weights]
    return np.bincount(np.r_[site, site + 1].astype(int), masses, SITES + 1)


def _plain_batches(
    draw: Callable[..., Array], seed: int, stream: int, start: int, stop: int
) -> Iterator[tuple[Array, Array]]:
    rng = np.random.default_rng([seed, stream, start])
    return ((np.full(BATCH, 1 / BATCH), draw(BATCH, rng)) for _ in range(start, stop))


def _stage(
    nodes: Callable[..., Iterable[tuple[Array, ...]]],
    law: object,
    seed: int,
    summary: Callable[..., Array],
    start: int,
    stop: int,
) -> Array:
    def total(stream: int) -> Array:
        return sum(starmap(summary, nodes(law, seed, stream, start, stop)), np.zeros(()))

    if not isinstance(law, Mixture):  # a user's sampler need not be safe on threads
        return np.array(list(map(total, range(STREAMS))))
    count = min(machine.threads(), STREAMS)
    with machine.limited_to(count), ThreadPoolExecutor(count) as pool:
        return np.array(list(pool.map(total, range(STREAMS))))


def _batches(mixture: Mixture, seed: int, stream: int, start: int, stop: int) -> Iterator[Weighted]:
    """A stream's nodes. In each batch the weights add up to about 1."""
    proposal, each = for_overlaps(mixture), _points_each(mixture)
    sobol = mixture.scramble(np.random.default_rng([seed, stream]))
    shares = np.repeat(proposal.shares / each, each)
    for batch in range(stop):
        u = sobol.random(each)  # SciPy's fast_forward fails on sequences of over 32 bits
        if batch < start:
            continue
        x = np.concatenate([part.from_uniform(u).T for part in proposal.parts], axis=1).T
        if errors_are_rare(mixture):
            _, weights, posterior = proposal.weigh(x)
            yield Weighted(x, weights * shares, posterior)
        else:
            yield Weighted(x, shares, mixture.posterior(x))


def _posteriors(mixture: Mixture, *span: int) -> Iterable[tuple[Array, Array]]:
    """The same nodes, as weights and posteriors."""
    *_, start, stop = span
    if _points(mixture) * mixture.classes * (stop - start) <= KEPT_NUMBERS:
        return _kept(mixture, *span)
    return (nodes[1:] for nodes in _batches(mixture, *span))


@lru_cache(maxsize=8 * STREAMS)
def _kept(mixture: Mixture, *span: int) -> list[tuple[Array, Array]]:
    return [nodes[1:] for nodes in _batches(mixture, *span)]


def _points_each(mixture: Mixture) -> int:
    """A power of two, as Sobol' points need, that fills a batch once or twice over."""
    return 2 * BATCH >> len(for_overlaps(mixture).parts).bit_length()


def _points(mixture: Mixture) -> int:
    """In one batch of every stream."""
    return STREAMS * _points_each(mixture) * len(for_overlaps(mixture).parts)
