"""The visual language. Every meaning has a line style or a marker of its own, besides a colour.

The colours are Okabe and Ito's, which colour-blind readers can tell apart.
"""

from collections.abc import Callable, Sequence
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from montecarlo.engines.estimate import Estimate
from montecarlo.language import tr
from theory import Array

Axes = Any  # matplotlib's, which is not imported until a figure is drawn
BLUE, GREY = "#0072B2", "#666666"
COLOURS = ("#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#882255", "#332288")
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "*")
DASHES = ((5, 2), (2, 1.5), (7, 2, 1.5, 2), (10, 2), (4, 1.5, 1, 1.5, 1, 1.5))
CLASSES = ((BLUE, "o"), (COLOURS[3], "^"), (COLOURS[1], "s"))
SHADES = ("#DCEBF5", "#FBEFD5", "#D5EFE7")


def _line(ax: Axes, x: ArrayLike | None, y: ArrayLike, label: str | None, **style: Any) -> None:
    if x is None:
        ax.axhline(y, label=label, **style)
    else:
        ax.plot(x, y, label=label, **style)


def bayes(ax: Axes, x: ArrayLike | None, y: ArrayLike, label: str | None = "") -> None:
    """The best that any rule can do: solid black. With no x, a level line."""
    _line(ax, x, y, tr("Bayes error") if label == "" else label, color="black", lw=1.8)


def limit(ax: Axes, x: ArrayLike | None, y: ArrayLike, label: str | None, variant: int = 0) -> None:
    """A formula: dashed blue."""
    _line(ax, x, y, label, color=BLUE, lw=1.8, dashes=DASHES[variant % len(DASHES)])


def bound(ax: Axes, x: ArrayLike | None, y: ArrayLike, label: str | None) -> None:
    """A bound: dotted grey."""
    _line(ax, x, y, label, color=GREY, lw=2, ls=":")


def style_of(series: int) -> dict[str, Any]:
    """Every second marker is hollow, so that two series can lie on top of each other."""
    hollow = series % 2
    return {
        "color": COLOURS[series % len(COLOURS)],
        "marker": MARKERS[series % len(MARKERS)],
        "ms": 8.5 if hollow else 6,
        "mew": 1.4,
        "mfc": "none" if hollow else COLOURS[series % len(COLOURS)],
    }


def simulated(
    ax: Axes,
    x: Sequence[Estimate] | ArrayLike,
    y: Sequence[Estimate],
    label: str | None,
    series: int = 0,
    joined: bool = False,
) -> None:
    """Estimates: markers with their 95% intervals, on both axes if both were simulated."""
    (xs, x_errors), (ys, y_errors) = _bars(x), _bars(y)
    style = style_of(series) | {"ls": "-" if joined else "none", "lw": 1.2, "capsize": 2.5}
    ax.errorbar(xs, ys, y_errors, x_errors, label=label, zorder=3, **style)


def gaps(ax: Axes, x: ArrayLike, y: Sequence[Estimate], label: str, series: int = 0) -> None:
    """Sizes on a log axis. One too small to resolve is drawn as an arrow down from its limit."""
    x, (values, errors) = np.asarray(x), _bars(y)
    seen, tops = abs(values) > errors, abs(values) + errors
    sizes = [Estimate(abs(e.value), e.se, e.freedom) for e in np.array(y, object)[seen]]
    simulated(ax, x[seen], sizes, label, series)
    if not seen.all():
        colour, name = style_of(series)["color"], tr("{series}: upper limit", series=label)
        ax.plot(
            x[~seen], tops[~seen], marker="$↧$", ms=12, mew=0.2, ls="", color=colour, label=name
        )
    ax.set_yscale("log")


def _bars(values: Any) -> tuple[Array, Any]:
    if not (len(values) and isinstance(values[0], Estimate)):
        return np.asarray(values, float), None
    return np.array([e.value for e in values]), np.array(
        [e.interval()[1] - e.value for e in values]
    )


def points(ax: Axes, x: Array, y: Array, size: float = 14) -> None:
    """A sample in the plane, by class."""
    for label, (colour, marker) in enumerate(CLASSES):
        if (own := x[y == label]).size:
            name = tr("class {label}", label="ABC"[label])
            ax.scatter(*own.T, s=size, c=colour, marker=marker, lw=0, label=name, zorder=3)


def plane(ax: Axes, window: Sequence[float], f: Callable[[Array], Array]) -> tuple[Array, ...]:
    """Frame a window (left, right, bottom, top), and give f on a grid over it."""
    ax.set(xlim=window[:2], ylim=window[2:], aspect="equal", xticks=[], yticks=[])
    ax.grid(False)
    ax.spines[:].set_visible(True)
    xs, ys = np.linspace(window[0], window[1], 300), np.linspace(window[2], window[3], 300)
    return xs, ys, f(np.array(list(product(ys, xs)))[:, ::-1]).reshape(len(ys), len(xs))


def regions(ax: Axes, window: Sequence[float], decide: Callable[[Array], Array]) -> None:
    """Shade each class's region, and hatch the region of rejects, which are below 0."""
    xs, ys, decided = plane(ax, window, decide)
    for label in np.unique(decided):
        shade, hatch = (SHADES[label], None) if label >= 0 else ("#E4E4E4", "///")
        ax.contourf(xs, ys, decided == label, [0.5, 1.5], colors=[shade], hatches=[hatch])
        if label < 0:
            ax.fill([], [], fc=shade, hatch=hatch, label=tr("reject"))


def bayes_boundary(ax: Axes, window: Sequence[float], posterior: Callable[[Array], Array]) -> None:
    for label in range(posterior(np.zeros((1, 2))).shape[1] - 1):

        def lead(x: Array, label: int = label) -> Array:
            eta = posterior(x)
            return eta[:, label] - np.delete(eta, label, axis=1).max(axis=1)

        ax.contour(*plane(ax, window, lead), [0], colors="black", linewidths=1.8, zorder=4)
    bayes(ax, [], [], tr("Bayes boundary"))


def literal(text: str) -> str:
    """A user's text, such that matplotlib neither typesets it nor hides it from a legend."""
    return ("\u200b" if text.startswith("_") else "") + text.replace("$", r"\$")
