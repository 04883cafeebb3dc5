"""Distributions on the line, the components that are made of them, and labelled mixtures."""

from theory.distributions.atoms import Atoms
from theory.distributions.axes import Axis, Normal, Trapezoid
from theory.distributions.components import Component, Gaussian, Product, independent
from theory.distributions.families import axis, ball
from theory.distributions.mixture import Mixture
from theory.distributions.typed import density

__all__ = [
    "Atoms", "Axis", "Component", "Gaussian", "Mixture", "Normal", "Product", "Trapezoid", "axis",
    "ball", "density", "independent",
]  # fmt: skip
