"""What a figure plots: far finer than the eye, and far coarser than a processor's rounding."""

import math
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.container import ErrorbarContainer
from matplotlib.figure import Figure
from matplotlib.text import Annotation

from montecarlo.typeset import places_for, rounded


def round_off(figure: Any) -> None:
    """So that every processor draws the same file."""
    for ax in figure.axes:
        for line in ax.lines:
            if line.get_transform() == ax.transData:
                line.set_data(*_short_points(line.get_xydata(), ax).T)
            else:
                line.set_ydata([_short(y, ax.yaxis) for y in line.get_ydata()])
        for bars in (each for each in ax.collections if type(each) is LineCollection):
            bars.set_segments([_short_points(ends, ax) for ends in bars.get_segments()])
        for note in (each for each in ax.texts if isinstance(each, Annotation)):
            (note.xy,) = _short_points([note.xy], ax)
        xlim, ylim = _short_points(zip(ax.get_xlim(), ax.get_ylim(), strict=True), ax).T
        ax.set(xlim=xlim, ylim=ylim)


def _short_points(points: Any, ax: Any) -> Any:
    short = [(_short(x, ax.xaxis), _short(y, ax.yaxis)) for x, y in points]
    return np.array(short, float).reshape(-1, 2)


def plotted_data(figure: Figure) -> list[dict[str, Any]]:
    """Every named series of a figure, a row for each point, with its interval if it has one."""
    rows = []
    for panel, ax in enumerate(figure.axes, 1):
        for handle, label in zip(*ax.get_legend_handles_labels(), strict=True):
            rows += [{"panel": panel, "series": label} | point for point in _points(handle, ax)]
    return rows


def _points(handle: Any, ax: Any) -> list[dict[str, Any]]:
    bars = {}
    if isinstance(handle, ErrorbarContainer):
        axes = "x" * handle.has_xerr + "y" * handle.has_yerr
        bars = {a: lines.get_segments() for a, lines in zip(axes, handle[2], strict=True)}
        handle = handle[0]
    if hasattr(handle, "get_xydata"):
        level = handle.get_transform() != ax.transData
        xy = [(None, handle.get_ydata()[0])] if level else handle.get_xydata()
    else:
        xy = handle.get_offsets() if hasattr(handle, "get_offsets") else []
    points = [{"x": _short(x, ax.xaxis), "y": _short(y, ax.yaxis)} for x, y in xy]
    for axis, segments in bars.items():
        for point, segment in zip(points, segments, strict=True):
            ends = segment[:, "xy".index(axis)]
            low, high = (_short(end, getattr(ax, f"{axis}axis")) for end in ends)
            point |= {f"{axis}_low": low, f"{axis}_high": high}
    return points


def _short(value: float | None, axis: Any) -> float | None:
    if value is None or not math.isfinite(value):
        return None
    low, high = axis.get_view_interval()
    scale = abs(value) if axis.get_scale() == "log" else abs(high - low)
    return rounded(value, places_for(scale, 5)) if scale else 0.0
