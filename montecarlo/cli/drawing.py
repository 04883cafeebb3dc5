"""The options that every figure takes, and saving one."""

import inspect
import re
import sys
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import BadParameter, Option
lazy import matplotlib
lazy import numpy as np

lazy from montecarlo.plotting import canvas
lazy from montecarlo.plotting.look import styled

Title = Annotated[str | None, Option(metavar="TEXT", help="The figure's title.")]
Size = Annotated[str | None, Option(metavar="WxH", help="In inches, as 6x4.")]
FontSize = Annotated[float | None, Option(metavar="POINTS", help="The size of its text.")]
Language = Annotated[str, Option("--lang", "--language", metavar="en|zh", help="The language.")]
Style = Annotated[
    str | None, Option(metavar="NAME", help="A matplotlib style, such as grayscale, or its file.")
]


class Kind(StrEnum):
    problem = "problem"
    cover_hart = "cover-hart"
    knn_bounds = "knn-bounds"
    boundary = "boundary"
    editing = "editing"
    reject = "reject"


def taken_by(draw: Callable[..., Any], kind: Kind, options: dict[str, Any]) -> dict[str, Any]:
    """The options that were given, each as one value where there is only one."""
    given = {name: values for name, values in options.items() if values}
    if unknown := given.keys() - inspect.signature(draw).parameters.keys():
        raise BadParameter(f"the figure {kind} takes no --{min(unknown)}")
    if len(given.get("problem", ())) > 1 and kind not in (Kind.cover_hart, Kind.knn_bounds):
        raise BadParameter(f"the figure {kind} is of one problem")
    return {name: values if values[1:] else values[0] for name, values in given.items()}


def save_drawing(
    draw: Callable[..., Any], path: Path, size: str | None, style: str | None, **look: Any
) -> None:
    canvas.kind_of(path)  # before any work
    try:
        inches = size and tuple(map(float, re.split(r"[x×,]", size.lower())))
    except ValueError:
        raise BadParameter(
            "write a width and a height in inches, as 6x4", param_hint="--size"
        ) from None
    matplotlib.use("agg")
    with styled(style, house=True, width=inches[0] if inches else np.inf):
        figure = np.ravel(draw(size=inches or None, **look))[0].figure
        if not figure.legends:
            canvas.add_legend(figure, grow=not size)
        canvas.save(figure, path)
    print(f"The figure is {path}", file=sys.stderr)
