"""A distribution known only through a user's sampler and posterior, which are first tested."""

import hashlib
import logging
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from theory.basics import Array, InputError

Sampler = Callable[[int, np.random.Generator], tuple[ArrayLike, ArrayLike]]

log = logging.getLogger(__name__)
FIRST_POINTS = 1024
TEST_POINTS = 2**17  # enough to show a posterior that is off by 0.01 throughout
TEST_NUMBERS = 2**22  # but no more points than have this many coordinates and chances
RUNS = 64  # into which the sorted points are cut; each is tested, and so are their unions by twos
MOST_ORDERS = 64
FALSE_ALARM = 1e-9
LARGE = 2**14  # coordinates, from which a needless shuffle costs about as much as a search


class Sampled:
    def __init__(self, sampler: Sampler, posterior: Callable[[Array], ArrayLike]) -> None:
        self._sampler, self._posterior = sampler, posterior
        (x, _), (again, _) = (self._drawn(FIRST_POINTS, np.random.default_rng(s)) for s in (0, 1))
        if np.array_equal(x, again) and len(np.unique(x, axis=0)) > FIRST_POINTS / 2:
            raise InputError("the sampler gives the same points every time: draw them with its rng")
        if not np.array_equal(x, self._drawn(FIRST_POINTS, np.random.default_rng(0))[0]):
            log.warning("The sampler does not draw with its rng alone, so no seed repeats a run.")
        self.dim, self.classes = x.shape[1], self._chances(x).shape[1]
        n = max(min(TEST_POINTS, TEST_NUMBERS // (self.dim + self.classes)), FIRST_POINTS)
        self._has_order = True  # until it is shown to have none
        x, y = self.sample(n, np.random.default_rng(2))
        _check_fit(x, y, eta := self._chances(x))
        if LARGE * self.dim <= TEST_NUMBERS:
            self._has_order = _shows_order(*sampler(LARGE, np.random.default_rng(3)))
        self.content = hashlib.sha256(x.tobytes() + y.tobytes() + eta.tobytes()).hexdigest()

    def sample(self, n: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """In random order, since samples are cut from one draw, and ties go to the earlier row."""
        x, y = self._drawn(n, rng)
        whole = y.dtype.kind in "biu" or (y.dtype.kind == "f" and (y % 1 == 0).all())
        if not (whole and 0 <= y.min(initial=0) <= y.max(initial=0) < self.classes):
            raise InputError(f"the sampler must label each point from 0 to {self.classes - 1}")
        if x.size >= LARGE and not self._has_order:
            return np.require(x, requirements="W"), y.astype(np.int16)
        order = rng.permutation(n)
        return x.take(order, axis=0), y.astype(np.int16).take(order)

    def posterior(self, x: Array) -> Array:
        return np.asarray(self._posterior(x), float)

    def _drawn(self, n: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """A sampler that draws n // c of each class falls short, and is then asked for more."""
        points, labels = self._sampler(n, rng)
        if np.size(labels) < n:
            points, labels = self._sampler(n + FIRST_POINTS, rng)
        x, y = np.asarray(points, float), np.ravel(labels)
        if len(y) < n or x.shape[:1] != y.shape:
            raise InputError(
                f"asked for {n} points, the sampler must give a row and a label for each, but gave"
                f" points of shape {x.shape} and {len(y)} labels"
            )
        rows = rng.permutation(len(y))[:n] if len(y) > n else slice(None)
        return x.reshape(len(y), -1)[rows], y[rows]

    def _chances(self, x: Array) -> Array:
        eta = self.posterior(x.copy())
        shaped = eta.ndim == 2 and len(eta) == len(x)
        if not (shaped and (eta > -1e-9).all() and np.allclose(eta.sum(axis=1), 1)):
            raise InputError("the posterior must give each point a row of chances that sum to 1")
        return eta


def _check_fit(x: Array, y: Array, eta: Array) -> None:
    """Among points that are alike in a chance or a coordinate, each class must be as common as the
    posterior says. Bernstein's inequality bounds how far chance can part the two."""
    n, classes = eta.shape
    drawn, eta = y[:, None] == np.arange(classes), eta.clip(0, 1)
    keys = [*eta.T[: MOST_ORDERS // 2], *x.T][:MOST_ORDERS]
    evidence = np.log(2 * 2 * RUNS * classes * len(keys) / FALSE_ALARM)
    terms = np.stack([drawn, eta, eta * (1 - eta)], axis=1)
    for key in keys:
        order = np.argsort(key, kind="stable")[: n - n % RUNS]
        sums = terms[order].reshape(RUNS, -1, 3, classes).sum(axis=1)
        for runs in 2 ** np.arange(RUNS.bit_length()):
            found, stated, variance = sums.reshape(runs, -1, 3, classes).sum(axis=1).swapaxes(0, 1)
            allowed = evidence / 3 + np.sqrt(evidence**2 / 9 + 2 * evidence * variance)
            if (excess := abs(found - stated) / allowed).max() > 1:
                worst, size = np.unravel_index(excess.argmax(), excess.shape), len(order) // runs
                raise InputError(
                    f"the posterior does not fit the sampler's labels: on {size:,} like points it"
                    f" gives class {worst[1]} a mean chance of {stated[worst] / size:.3g}, but"
                    f" that class is {found[worst] / size:.3g} of them"
                )


def _shows_order(points: ArrayLike, labels: ArrayLike) -> bool:
    """Whether rows are grouped, sorted or alternating. If not, then along the rows any function of
    a point is white noise, whose power at each frequency is exponential."""
    y = np.ravel(labels)
    ranks = stats.rankdata([y, *np.reshape(points, (len(y), -1)).T], axis=1) / len(y) - 0.5
    blends = np.random.default_rng(0).normal(0, 6 / len(ranks) ** 0.5, (16, len(ranks))) @ ranks
    signals = np.vstack([ranks, ranks**2, np.cos(blends)])
    power = abs(np.fft.rfft(signals)[:, 1:]) ** 2
    return bool((power.max(axis=1) > np.log(power.size / FALSE_ALARM) * power.mean(axis=1)).any())
