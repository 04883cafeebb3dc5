"""Smaller mixtures under which the posterior has the same distribution."""

from functools import lru_cache

import numpy as np
from scipy import linalg

from theory.distributions import Gaussian, Mixture, axis, independent

NEGLIGIBLE = 1e-12


@lru_cache(maxsize=64)
def reduced(mixture: Mixture) -> Mixture:
    """Drop every direction that the posterior does not depend on."""
    if mixture.gaussian:
        mixture = _whitened(mixture)
        if all(spherical(component) for component in mixture.components):
            return cylindrical(mixture)
    return mixture.informative[1]


def spherical(component: object) -> bool:
    if not isinstance(component, Gaussian):
        return False
    cov = component.cov / component.cov[0, 0]
    return bool(abs(cov - np.eye(component.dim)).max() < NEGLIGIBLE)


def cylindrical(mixture: Mixture, keep_radius: bool = False) -> Mixture:
    """Spherical Gaussians as coordinates in the span of their means, then the distance from it."""
    means = np.array([c.mean for c in mixture.components]) - mixture.components[0].mean
    scales = np.sqrt([c.cov[0, 0] for c in mixture.components])
    _, lengths, directions = np.linalg.svd(means, full_matrices=False)
    needs_radius = keep_radius or np.ptp(scales) > NEGLIGIBLE * scales.max()
    rank = int(np.sum(lengths > NEGLIGIBLE * scales.min() + 1e-15 * lengths[0]))
    rank = max(rank, int(keep_radius or not needs_radius))
    components = []
    for mean, scale in zip(means @ directions[:rank].T, scales, strict=True):
        axes = [*Gaussian(mean, scale**2).axes] if rank else []
        if needs_radius and rank < mixture.dim:
            axes.append(axis("chi", df=mixture.dim - rank, scale=scale))
        components.append(independent(axes))
    return mixture.with_components(components)


def _whitened(mixture: Mixture) -> Mixture:
    """The frame in which the first Gaussian is standard and, if possible, all are diagonal."""
    first, *others = mixture.components
    unlike = next((c for c in others if not np.array_equal(c.cov, first.cov)), first)
    _, frame = linalg.eigh(unlike.cov, first.cov)
    components = []
    for component in mixture.components:
        cov = frame.T @ component.cov @ frame
        scales = np.sqrt(np.diag(cov))
        rounding = abs(cov - np.eye(len(cov))) < NEGLIGIBLE * np.outer(scales, scales)
        cov = np.where(rounding | rounding.T, np.eye(len(cov)), (cov + cov.T) / 2)
        mean = (component.mean - first.mean) @ frame
        components.append(Gaussian(np.where(abs(mean) < NEGLIGIBLE * scales, 0, mean), cov))
    return mixture.with_components(components)
