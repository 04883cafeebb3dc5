"""Densities that lie where two components overlap.

The error between components is ∫ min(f, g), and min(f, g) ≤ fᵃg¹⁻ᵃ. At Chernoff's a the right side
has not much more mass than the left, so draws from it find the overlap however rare that is.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import combinations
from typing import Any

import numpy as np

from theory.basics import Array
from theory.distributions.atoms import Atoms
from theory.distributions.axes import Axis
from theory.distributions.components import Component, Gaussian, Product
from theory.distributions.mixture import Mixture

EXPONENTS = np.linspace(0.05, 0.95, 7)
MOST_PAIRS, MOST_BRIDGES = 200, 16  # each bridge costs every draw one more density
FAINT = 1e-3  # an overlap below this share of the greatest is left to the other draws


@dataclass(frozen=True, eq=False)
class Steps:
    """A density that is constant between cuts, with masses in proportion to these."""

    cuts: Array
    masses: Array

    @cached_property
    def _levels(self) -> Array:
        return np.r_[0, np.cumsum(self.masses)] / self.masses.sum()

    @cached_property
    def _log_heights(self) -> Array:
        with np.errstate(divide="ignore"):
            return np.r_[-np.inf, np.log(np.diff(self._levels) / np.diff(self.cuts)), -np.inf]

    def ppf(self, u: Array) -> Array:
        return np.interp(u, self._levels, self.cuts)

    def log_density(self, x: Array) -> Array:
        return self._log_heights[np.searchsorted(self.cuts, x)]


def bridges(mixture: Mixture) -> tuple[list[Component], Array]:
    """Bridges over the greatest overlaps between classes, and Chernoff's bound on each overlap."""
    found, log_weights = [], np.log(mixture.weights)
    for i, j in _near_pairs(mixture):
        f, g = mixture.components[i], mixture.components[j]
        both = isinstance(f, Gaussian) and isinstance(g, Gaussian)
        logs = [_gaussian_mass(f, g, a) if both else _product(f, g, a)[1] for a in EXPONENTS]
        bounds = np.exp(logs + EXPONENTS * log_weights[i] + (1 - EXPONENTS) * log_weights[j])
        found.append((bounds.min(), both, (f, g, EXPONENTS[bounds.argmin()])))
    found = sorted(found, key=lambda pair: -pair[0])[:MOST_BRIDGES]
    found = [pair for pair in found if pair[0] > FAINT * found[0][0]]
    parts = [_gaussian(*between) if both else _product(*between)[0] for _, both, between in found]
    return parts, np.array([bound for bound, *_ in found])


def _near_pairs(mixture: Mixture) -> list[tuple[int, int]]:
    """Pairs of components of different classes; of very many, the nearest by their quartiles."""
    labels = mixture.labels.tolist()
    pairs = [(i, j) for i, j in combinations(range(len(labels)), 2) if labels[i] != labels[j]]
    spread = [not isinstance(part, Atoms) for part in mixture.components]
    pairs = [(i, j) for i, j in pairs if spread[i] and spread[j]]
    if len(pairs) <= MOST_PAIRS:
        return pairs
    levels = np.array([0.25, 0.75])
    quartiles = np.array([[axis.ppf(levels) for axis in c.axes] for c in mixture.components])
    middles, widths = quartiles.mean(axis=2), np.ptp(quartiles, axis=2)
    apart = [np.linalg.norm((middles[i] - middles[j]) / (widths[i] + widths[j])) for i, j in pairs]
    return [pairs[i] for i in np.argsort(apart, kind="stable")[:MOST_PAIRS]]


def _gaussian(f: Any, g: Any, a: float) -> Component:
    """fᵃg¹⁻ᵃ, normalised."""
    if np.array_equal(f.cov, g.cov):  # exactly theirs, which keeps the log odds linear
        return Gaussian(a * f.mean + (1 - a) * g.mean, f.cov)
    gain = np.linalg.solve((1 - a) * f.cov + a * g.cov, f.cov).T
    cov = gain @ g.cov
    return Gaussian(f.mean + (1 - a) * gain @ (g.mean - f.mean), (cov + cov.T) / 2)


def _gaussian_mass(f: Any, g: Any, a: float) -> float:
    """log ∫ fᵃg¹⁻ᵃ, which is minus Chernoff's distance."""
    gap = g.mean - f.mean
    if f.independent and g.independent:
        blend = (1 - a) * np.diag(f.cov) + a * np.diag(g.cov)
        scaled, log_volume = gap / blend, np.log(2 * np.pi * blend).sum()
    else:
        blend = (1 - a) * f.cov + a * g.cov
        scaled, log_volume = np.linalg.solve(blend, gap), np.linalg.slogdet(2 * np.pi * blend)[1]
    return -(a * (1 - a) * gap @ scaled + log_volume) / 2 - (1 - a) * f.log_peak - a * g.log_peak


def _product(f: Any, g: Any, a: float) -> tuple[Component, float]:
    """Both, coordinate by coordinate. A correlated Gaussian is taken by its marginals."""
    axes, log_mass = [], 0.0
    for first, second in zip(f.axes, g.axes, strict=True):
        if first == second:
            axes.append(first)
            continue
        cuts, masses = _cells(first, second)
        axes.append(steps := Steps(cuts, masses[0] ** a * masses[1] ** (1 - a)))
        log_mass += np.log(total) if (total := steps.masses.sum()) else -np.inf
    return Product(tuple(axes)), log_mass


@lru_cache(maxsize=256)
def _cells(f: Axis, g: Axis) -> tuple[Array, Array]:
    cuts = np.union1d(f.cuts, g.cuts)
    masses = np.array([axis.mass(cuts[:-1], cuts[1:]) for axis in (f, g)])
    return cuts, np.nan_to_num(masses).clip(0)
