"""Expectations for two components with independent coordinates, in any dimension.

The log likelihood ratio L is then a sum of independent terms, and its law is a convolution. Each
term is taken under the measure √(f₀f₁), whose tails in L fall as e^(−|L|/2) whatever the
densities are, so one fixed lattice serves all problems.
"""

from collections import Counter
from collections.abc import Callable
from functools import lru_cache

import numpy as np
from scipy import fft, special

from theory.basics import Array, Integral
from theory.distributions import Axis, Mixture
from theory.integration import poles
from theory.integration.quadrature import landmarks

PERIOD = 256.0  # of the lattice; nothing measurable wraps round
CERTAIN = 24.0  # beyond this |L| the posterior is 0 or 1 to within 4e-11
SITES = 2**21


def separable(mixture: Mixture) -> bool:
    return len(mixture.components) == 2 and all(c.independent for c in mixture.components)


def by_convolution(mixture: Mixture, f: Callable[[Array], Array]) -> Integral:
    """E[f(posterior)]; the error is judged from two coarser lattices."""
    laws = (_law(mixture, SITES // coarser) for coarser in (1, 2, 4))
    fine, *coarse = (mass @ f(eta) for mass, eta in laws)
    return Integral(fine, float(2 * abs(np.array(coarse) - fine).max() + 1e-9))


@lru_cache(maxsize=12)
def _law(mixture: Mixture, sites: int) -> tuple[Array, Array]:
    """Masses, and the posteriors that carry them."""
    pairs = Counter(zip(*(component.axes for component in mixture.components), strict=True))
    spectrum = np.ones(sites // 2 + 1, complex)
    for (a, b), repeats in pairs.items():
        spectrum *= fft.rfft(_term(a, b, sites)) ** repeats
    ratio = fft.fftfreq(sites) * PERIOD
    unsure = abs(ratio) < CERTAIN
    ratio, tilted = ratio[unsure], fft.irfft(spectrum)[unsure]
    masses = mixture.weights[:, None] * tilted * np.exp([ratio / 2, -ratio / 2])
    odds = np.r_[ratio + np.log(mixture.weights[0] / mixture.weights[1]), np.inf, -np.inf]
    eta = mixture.by_class(special.expit([odds, -odds])).T
    return np.r_[masses.sum(axis=0), mixture.weights - masses.sum(axis=1)], eta


def _term(a: Axis, b: Axis, sites: int) -> Array:
    """The law of log(a/b) under √(ab) on the lattice, each atom shared by two sites."""
    masses = _cell_masses(a, b, sites // 512)
    first, second = masses[:, (masses > 0).all(axis=0)]
    site, share = np.divmod((np.log(first) - np.log(second)) * sites / PERIOD, 1)
    site, mass = site.astype(int), np.sqrt(first * second)
    lower = np.bincount(site % sites, mass * (1 - share), sites)
    return lower + np.bincount((site + 1) % sites, mass * share, sites)


def _cell_masses(a: Axis, b: Axis, fineness: int) -> Array:
    """Both masses of cells on which the ratio hardly varies, so many between each two marks."""
    beside_poles = poles.slivers([a, b])
    marks = [landmarks([a, b]), *(c.ppf(np.linspace(0.02, 0.98, 9)) for c in (a, b))]
    # Even steps in asinh are even steps in the bulk, and even ratios in a heavy tail.
    centre, width = a.ppf(np.array(0.5)), np.ptp(a.ppf(np.array([0.25, 0.75])))
    stretched = np.arcsinh((np.unique(np.concatenate(marks)) - centre) / width)
    cuts = centre + width * np.sinh(_subdivided(stretched, fineness))
    for pole, reach in beside_poles:
        cuts = np.union1d(cuts, pole + np.geomspace(reach, np.copysign(width, reach), 8 * fineness))
    for pole, reach in beside_poles:
        cuts = cuts[abs(cuts - pole) >= abs(pole + reach - pole) * (1 - 1e-5)]
    masses = np.array([c.mass(cuts[:-1], cuts[1:]) for c in (a, b)])
    deeper = []
    for sliver in beside_poles:
        masses[:, (cuts[:-1] < sliver.pole) & (sliver.pole < cuts[1:])] = 0
        within, exponents = sliver.power_laws([a, b])
        left = np.exp(-np.outer(exponents, _subdivided(poles.depths(exponents), fineness)))
        deeper.append(-within[:, None] * np.diff(left))
    return np.hstack([masses, *deeper])


def _subdivided(marks: Array, fineness: int) -> Array:
    steps = np.linspace(0, len(marks) - 1, (len(marks) - 1) * fineness + 1)
    return np.interp(steps, np.arange(len(marks)), marks)
