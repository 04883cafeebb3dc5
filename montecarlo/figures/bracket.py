"""A learning curve closing on a table's bracket."""

from typing import Unpack

import numpy as np

from montecarlo.brackets.result import Bracket
from montecarlo.language import tr
from montecarlo.plotting import marks
from montecarlo.plotting.look import Look, drawing
from montecarlo.plotting.marks import Axes, literal


def plot_bracket(found: Bracket, *, ax: Axes = None, **look: Unpack[Look]) -> Axes:
    """With 1-NN's error and the bracket that Cover and Hart make of it, and any rule's error."""
    sizes = list(found.curve)
    with drawing(ax, text=found.rule, **look) as (ax,):
        band = {"color": marks.accent(), "alpha": 0.18, "lw": 0}
        ax.axhspan(found.lower, found.upper, label=tr("the bracket"), **band)
        curves = {tr("the blend of models"): found.curve, "1-NN": {1.15 * sizes[-1]: found.nn}}
        if found.rule_error:
            curves[literal(found.rule[-40:])] = {0.87 * sizes[-1]: found.rule_error}
        for series, (name, curve) in enumerate(curves.items()):
            value, _, low, high = np.transpose(list(curve.values()))  # type: ignore[attr-defined]
            style = marks.style_of(series) | {"capsize": 3, "ls": "-" if len(value) > 1 else ""}
            ax.errorbar(list(curve), value, [value - low, high - value], label=name, **style)  # type: ignore[call-overload]
        marks.bound(ax, [1.5 * sizes[-1]] * 2, found.cover_hart, tr("Cover and Hart's bracket"))
        ax.set(xscale="log", ylim=(0, None), xlabel=tr("training rows"), ylabel=tr("error rate"))
        ax.set_xticks(sizes, [f"{size:,}" for size in sizes])
        ax.minorticks_off()
    return ax
