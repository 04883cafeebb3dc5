"""What a figure plots: far finer than the eye, and far coarser than a processor's rounding."""

from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.container import ErrorbarContainer
from matplotlib.figure import Figure
from matplotlib.text import Annotation
from numpy.typing import ArrayLike

from montecarlo.typeset import places_for, rounded
from theory import Array


def round_off(figure: Any) -> None:
    """So that every processor draws the same file."""
    for ax in figure.axes:
        for line in ax.lines:
            if line.get_transform() == ax.transData:
                line.set_data(*_short_points(line.get_xydata(), ax).T)
            else:
                line.set_ydata(_short(line.get_ydata(), ax.yaxis))
        for bars in (each for each in ax.collections if type(each) is LineCollection):
            bars.set_segments([_short_points(ends, ax) for ends in bars.get_segments()])
        for note in (each for each in ax.texts if isinstance(each, Annotation)):
            (note.xy,) = _short_points([note.xy], ax)
        xlim, ylim = _short_points(np.c_[ax.get_xlim(), ax.get_ylim()], ax).T
        ax.set(xlim=xlim, ylim=ylim)


def _short_points(points: Any, ax: Any) -> Array:
    x, y = np.reshape(points, (-1, 2)).T
    return np.c_[_short(x, ax.xaxis), _short(y, ax.yaxis)]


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
        xy = [(np.nan, handle.get_ydata()[0])] if level else handle.get_xydata()
    else:
        xy = handle.get_offsets() if hasattr(handle, "get_offsets") else []
    columns = dict(zip("xy", _short_points(xy, ax).T, strict=True))
    for axis, segments in bars.items():
        ends = _short_points(segments, ax)[:, "xy".index(axis)]
        columns |= {f"{axis}_low": ends[::2], f"{axis}_high": ends[1::2]}
    table = np.ma.masked_invalid(np.transpose([*columns.values()])).tolist()
    return [dict(zip(columns, row, strict=True)) for row in table]


def _short(values: ArrayLike, axis: Any) -> Array:
    """To five digits of the axis's length, or on a log axis of each value."""
    places, log = places_for(np.ptp(axis.get_view_interval()), 5), axis.get_scale() == "log"
    return np.array(
        [
            rounded(value, places_for(value, 5) if log and 0 < value < np.inf else places)
            for value in np.asarray(values, float).tolist()
        ]
    )
