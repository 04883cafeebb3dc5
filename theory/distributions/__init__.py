"""Distributions on the line, their products and Gaussians, and labelled mixtures of these."""

from theory.distributions.axes import Axis, Normal, Trapezoid
from theory.distributions.components import Component, Gaussian, Product, independent
from theory.distributions.families import axis
from theory.distributions.mixture import Mixture

__all__ = [
    "Axis",
    "Component",
    "Gaussian",
    "Mixture",
    "Normal",
    "Product",
    "Trapezoid",
    "axis",
    "independent",
]
