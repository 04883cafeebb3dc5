"""A density on the line, typed as a formula in x."""

from collections.abc import Sequence

import numpy as np

from theory.basics import Array, InputError
from theory.distributions.components import Product
from theory.distributions.given import Form, Given
from theory.distributions.tabulated import Tabulated, rough_total
from theory.expressions import Expression

# A finite integral has next to none of its mass this far out, or this near to a point.
FAR, NEAR, NEXT_TO_NONE = 1e60, 1e-13, 1e-3


def density(formula: str, support: Sequence[float] = (-np.inf, np.inf)) -> Product:
    """It need not be normalised."""
    if np.shape(support) != (2,) or not support[0] < support[1]:
        shown = np.asarray(support).tolist()
        raise InputError(f"support must be two rising numbers, as [0, 1] or [0, inf], not {shown}")
    expression, (low, high) = Expression(formula, "x"), map(float, support)
    try:
        _check_defined(expression, low, high)
        scale = rough_total(expression, low, high)  # a table's tolerances are for a total near 1
        if not 0 < scale < np.inf:
            raise InputError("its integral is 0 or infinite")
        _check_finite(table := Tabulated(_Scaled(expression, scale), low, high, np.empty(0)))
    except InputError as error:
        raise InputError(
            f"{formula[:60]!r} on [{low:g}, {high:g}] is no density: {error}"
        ) from None
    form = Form(
        formula[:60], support, [_Scaled(expression, scale * table.total)], has_quantiles=False
    )
    return Product((Given(form, (), 0.0, 1.0),))


class _Scaled:
    def __init__(self, expression: Expression, total: float) -> None:
        self._expression, self._total = expression, total

    def __call__(self, x: Array) -> Array:
        return np.nan_to_num(self._expression(x), posinf=np.inf) / self._total


def _check_defined(expression: Expression, low: float, high: float) -> None:
    """On a stretch of its support. At a single point, or far out, a formula may give 0/0."""
    start = low if low > -np.inf else min(high, 0) - 10
    x = np.linspace(start, high if high < np.inf else max(low, 0) + 10, 1001)[1:-1]
    undefined = ~np.isfinite(expression(x))
    if (stretch := undefined[1:] & undefined[:-1]).any():
        raise InputError(f"it is undefined or infinite at x = {x[stretch.argmax()]:g}")


def _check_finite(table: Tabulated) -> None:
    x = table.ppf(np.linspace(0, 1, round(2 / NEXT_TO_NONE)))[1:-1]
    spacing = np.diff(x) / np.maximum(abs(x[1:]), 1 / FAR / NEAR)
    if not (table.total < np.inf and abs(x).max() < FAR and spacing.min() > NEAR):
        raise InputError("its integral is infinite, or too nearly so")
