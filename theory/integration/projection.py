"""The chance that a linear function of independent coordinates is positive, by convolution."""

import numpy as np
from scipy import fft

from theory.basics import Array, Integral
from theory.distributions import Axis, Component, Gaussian

SITES = 2**16
CUT_OFF = 1e-10  # the mass left out of each tail


def chance_positive(component: Component, a: Array) -> Integral:
    """Pr[a·(1, X) > 0]. The error is judged from two coarser lattices."""
    if not a[1:].any():
        return Integral(float(a[0] > 0), 0.0)
    if isinstance(component, Gaussian):
        w = a[1:]
        terms = [(1.0, Gaussian(w @ component.mean, w @ component.cov @ w).axes[0])]
    else:
        terms = [(w, axis) for w, axis in zip(a[1:].tolist(), component.axes, strict=True) if w]
    fine, *coarse = (_on_lattice(terms, -a[0], SITES // coarser) for coarser in (1, 2, 4))
    return Integral(
        fine, float(2 * np.max(np.abs(np.subtract(coarse, fine))) + 2 * CUT_OFF * len(terms))
    )


def _on_lattice(terms: list[tuple[float, Axis]], level: float, sites: int) -> float:
    """Each term's cells are lumped at their middles, but the widest term is kept exact."""
    ends = np.sort([w * axis.ppf(np.array([CUT_OFF, 1 - CUT_OFF])) for w, axis in terms])
    *others, widest = np.argsort(np.ptp(ends, axis=1))
    step, spectrum = np.ptp(ends, axis=1).sum() / sites, np.ones(sites // 2 + 1, complex)
    for i in others:
        (w, axis), (low, high) = terms[i], ends[i]
        edges = low + step * np.arange((high - low) // step + 2)
        masses = -np.diff(_above(w, axis, edges))
        # Moved so that the lumps keep the term's mean, which a pole or an edge would shift.
        middles, mean = edges[1:] - step / 2, w * axis.moments[0]
        level -= middles[0] + np.clip(np.nan_to_num(mean - masses @ middles), -step / 2, step / 2)
        spectrum *= fft.rfft(masses, sites)
    w, axis = terms[int(widest)]
    return float(fft.irfft(spectrum) @ _above(w, axis, level - step * np.arange(sites)))


def _above(w: float, axis: Axis, levels: Array) -> Array:
    return axis.sf(levels / w) if w > 0 else axis.cdf(levels / w)
