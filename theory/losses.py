"""Losses. L[i, j] is the loss of deciding j when the class is i."""

import numpy as np
from numpy.typing import ArrayLike

from theory.basics import Array, InputError
from theory.votes import as_posteriors

Loss = tuple[tuple[float, ...], ...]
TIE = 1e-12  # the relative difference below which two sums of losses or weights are equal


def checked_loss(loss: ArrayLike, classes: int) -> Loss:
    try:
        matrix = np.array(loss, float)
    except TypeError, ValueError:
        matrix = np.empty(0)
    if matrix.shape != (classes, classes):
        raise InputError(f"loss must have a row of {classes} numbers for each of {classes} classes")
    if not ((matrix >= 0) & (matrix < np.inf)).all() or not matrix.any():
        raise InputError("the entries of loss must be finite and not negative, and not all 0")
    return tuple(map(tuple, matrix.tolist()))


def bayes_risk(eta: ArrayLike, loss: ArrayLike) -> Array:
    """min_j Σ η_i L_ij, the least risk of any rule."""
    return np.min(as_posteriors(eta) @ np.asarray(loss), axis=-1)


def risk_of(decision: Array, eta: Array, loss: ArrayLike) -> Array:
    """Σ η_i L_ij g_j: the risk of a rule that decides class j with probability g_j."""
    return np.sum(eta @ np.asarray(loss) * decision, axis=-1)


def nn_risk(eta: ArrayLike, loss: ArrayLike) -> Array:
    """Σ η_i η_j L_ij, the limit of 1-NN's risk."""
    return risk_of(eta := as_posteriors(eta), eta, loss)


def least_risk(shares: Array, loss: ArrayLike | None) -> Array:
    """The chance of each decision, by a rule that trusts these shares and splits a tie evenly."""
    costs = 1 - shares if loss is None else shares @ np.asarray(loss)
    best = costs <= costs.min(axis=-1, keepdims=True) + TIE * costs.max(axis=-1, keepdims=True)
    return best / best.sum(axis=-1, keepdims=True)
