"""The visual language. Every meaning has a line style or a marker of its own, besides a colour.

The colours are Okabe and Ito's, which colour-blind readers can tell apart, unless the user's style
has its own.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
lazy from matplotlib import rcParams, rcParamsDefault
lazy from matplotlib.patheffects import withStroke

from montecarlo.engines.estimate import Estimate
from montecarlo.language import tr
from theory import Array

Axes = Any  # matplotlib's, which is not imported until a figure is drawn
OKABE_ITO = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#882255", "#332288")
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "*")
DASHES = ((5, 2), (2, 1.5), (7, 2, 1.5, 2), (10, 2), (4, 1.5, 1, 1.5, 1, 1.5))
CLASS_COLOURS = (0, 4, 2, 3, 1, 6, 5, 7)  # of ours, with the most unlike first
MOST_NAMED = 12  # classes, in a legend


def users(setting: Any) -> Any:
    """A matplotlib setting, or None if it is the default."""
    return None if rcParams[setting] == rcParamsDefault[setting] else rcParams[setting]


def _palette() -> Sequence[Any]:
    cycle = users("axes.prop_cycle")
    return OKABE_ITO if cycle is None else cycle.by_key().get("color", [ink()])


def ink() -> Any:
    return users("text.color") or "black"


def accent() -> Any:
    """The colour of formulas."""
    return _palette()[0]


def colour(series: int) -> Any:
    others = _palette()[1:] or _palette()
    return others[series % len(others)]


def colour_map(ours: str) -> str:
    return users("image.cmap") or ours


def dashes(variant: int) -> tuple[float, ...]:
    return DASHES[variant % len(DASHES)]


def class_style(label: int) -> dict[str, Any]:
    palette = _palette()
    # A grey scale's neighbours are too alike, so the second class takes the third colour.
    order = CLASS_COLOURS if palette is OKABE_ITO else (0, 2, 1, *range(3, len(palette)))
    shade = palette[order[label % len(order)] % len(palette)]
    return {"color": shade, "marker": "o^sDvPX"[label % 7]}


def class_name(label: int) -> str | None:
    return tr("class {label}", label=chr(ord("A") + label)) if label < MOST_NAMED else None


def _line(ax: Axes, x: ArrayLike | None, y: ArrayLike, label: str | None, **style: Any) -> None:
    if x is None:
        ax.axhline(y, label=label, **style)
    else:
        ax.plot(x, y, label=label, **style)


def bayes(ax: Axes, x: ArrayLike | None, y: ArrayLike, label: str | None = "") -> None:
    """The best that any rule can do: solid black. With no x, a level line."""
    _line(ax, x, y, tr("Bayes error") if label == "" else label, color=ink(), lw=1.8)


def limit(ax: Axes, x: ArrayLike | None, y: ArrayLike, label: str | None, variant: int = 0) -> None:
    """A formula: dashed blue."""
    _line(ax, x, y, label, color=accent(), lw=1.8, dashes=dashes(variant))


def bound(ax: Axes, x: ArrayLike | None, y: ArrayLike, label: str | None) -> None:
    """A bound: dotted grey."""
    _line(ax, x, y, label, color=ink(), alpha=0.6, lw=2, ls=":")


def style_of(series: int) -> dict[str, Any]:
    """Every second marker is hollow, so that two series can lie on top of each other."""
    hollow = series % 2
    return {
        "color": colour(series),
        "marker": MARKERS[series % len(MARKERS)],
        "ms": 8.5 if hollow else 6,
        "mew": 1.4,
        "mfc": "none" if hollow else colour(series),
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
    """Sizes on a log axis. One too small to resolve is drawn as an arrow down from its most."""
    x, (values, errors) = np.asarray(x), _bars(y)
    seen, tops = abs(values) > errors, abs(values) + errors
    sizes = [Estimate(abs(e.value), e.se, e.freedom) for e in np.array(y, object)[seen]]
    simulated(ax, x[seen], sizes, label, series)
    if not seen.all():
        style = {"marker": "$↧$", "ms": 12, "mew": 0.2, "ls": "", "color": colour(series)}
        ax.plot(x[~seen], tops[~seen], label=tr("{series}: below this", series=label), **style)
    ax.set_yscale("log")


def _bars(values: Any) -> tuple[Array, Any]:
    if not (len(values) and isinstance(values[0], Estimate)):
        return np.asarray(values, float), None
    middles, tops = np.transpose([(each.value, each.interval()[1]) for each in values])
    return middles, tops - middles


def note(
    ax: Axes, text: str, x: float, y: float, offset: Any, side: str, colour: Any = None
) -> None:
    """It hides any line that it lies on."""
    style = {"ha": side, "size": "small", "color": colour or ink()}
    style["path_effects"] = [withStroke(linewidth=3, foreground=ax.get_facecolor())]
    ax.annotate(text, (x, y), offset, textcoords="offset points", **style)


def remark(ax: Axes, text: str, side: str) -> None:
    """In a top corner."""
    x = 0.02 if side == "left" else 0.98
    ax.text(x, 0.99, text, transform=ax.transAxes, ha=side, va="top", size="small")


def points(ax: Axes, x: Array, y: Array, size: float = 14) -> None:
    """A sample in the plane, by class. Those of the reject class, below 0, are hollow."""
    for label in np.unique(y).tolist():
        style = class_style(label) | {"lw": 0, "label": class_name(label)}
        if label < 0:
            style = {"ec": ink(), "fc": "none", "label": tr("reject class")}
        ax.scatter(*x[y == label].T, s=size, zorder=3, **style)


def frame(ax: Axes, window: ArrayLike, equal: bool = True) -> None:
    """Show just a window: (left, right, bottom, top)."""
    xlim, ylim = np.reshape(window, (2, 2))
    ax.set(xlim=xlim, ylim=ylim, aspect="equal" if equal else "auto")
    ax.grid(False)
    ax.spines[:].set_visible(True)


def shade(ax: Axes, xs: Array, ys: Array, decided: Array) -> None:
    """Each class's region on a grid; that of rejects, which are below 0, is hatched."""
    for label in np.unique(decided).tolist():
        tint, hatch = (class_style(label)["color"], None) if label >= 0 else (ink(), "///")
        tint = (tint, 0.17 if label >= 0 else 0.06)  # with its opacity
        ax.contourf(xs, ys, decided == label, [0.5, 1.5], colors=[tint], hatches=[hatch])
        if label != decided.max():
            ax.contour(xs, ys, decided == label, [0.5], colors=[ink()], linewidths=0.5, alpha=0.6)
        if label < 0:
            ax.fill([], [], fc=tint, hatch=hatch, label=tr("reject"))


def level_line(ax: Axes, xs: Array, ys: Array, lead: Array) -> bool:
    """Where values on a grid pass 0, if they do."""
    if passes := bool((lead < 0).any() and (lead > 0).any()):
        ax.contour(xs, ys, lead, [0], colors=[ink()], linewidths=1.8, zorder=4)
    return passes


def literal(text: str) -> str:
    """A user's text, such that matplotlib neither typesets it nor hides it from a legend."""
    return ("\u200b" if text.startswith("_") else "") + text.replace("$", r"\$")
