"""How a figure on request looks, and the axes that it is drawn on."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, TypedDict, Unpack

import matplotlib as mpl
import numpy as np
from matplotlib import style as styles
lazy from matplotlib import pyplot

from montecarlo.language import current, speaking
from montecarlo.plotting.canvas import HOUSE, add_legend, fonts, legend_entries, panels_on, size_for
from montecarlo.plotting.marks import Axes, literal, users
from theory import InputError

STYLISH = ("axes.", "font.", "grid.", "image.", "legend.", "lines.", "text.")
POINTS_AN_INCH = 1.7
INCHES, POINTS = (1, 50), (2, 100)  # the range of a side, and of a font


class Look(TypedDict, total=False):
    title: str | None
    size: tuple[float, float] | None  # inches
    font_size: float | None  # points
    language: str | None
    style: Any  # a name, a file or a dict, as matplotlib takes it


@contextmanager
def styled(style: Any = None, house: bool = False, width: float = np.inf) -> Iterator[None]:
    """In this style. The `house` one is only for a user who has set none, and its text suits a
    figure of this width."""
    with mpl.rc_context():
        try:
            styles.use(style or {})
        except OSError, ValueError, KeyError:
            known = ", ".join(name for name in styles.available if name.isalpha())
            raise InputError(f"unknown style {style!r}: use a style file, or {known}") from None
        if house and not style and not any(map(_is_set, filter(_is_stylish, mpl.rcParams))):
            mpl.rcParams.update({key: v for key, v in HOUSE.items() if not _is_set(key)})
            mpl.rcParams["font.size"] = np.clip(POINTS_AN_INCH * width, 7, HOUSE["font.size"])
        yield


def _is_stylish(key: str) -> bool:
    return key.startswith(STYLISH)


def _is_set(key: Any) -> bool:
    return users(key) is not None


@contextmanager
def drawing(
    ax: Axes, panels: int = 1, text: str = "", **look: Unpack[Look]
) -> Iterator[list[Axes]]:
    """The given axes or new ones, which get their legend when the block ends.

    `text` is what the user has named, which the fonts must be able to draw.
    """
    if unknown := look.keys() - Look.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    title, size, font_size = look.get("title"), look.get("size"), look.get("font_size")
    if size is not None and not (np.shape(size) == (2,) and _within(size, INCHES)):
        raise InputError(f"a size is a width and a height of {INCHES[0]} to {INCHES[1]} inches")
    if font_size is not None and not _within(font_size, POINTS):
        raise InputError(f"a font size is from {POINTS[0]} to {POINTS[1]} points")
    with ExitStack() as stack:
        stack.enter_context(speaking(look.get("language") or current.get()))
        stack.enter_context(styled(look.get("style")))
        family = fonts(text + (title or ""), mpl.rcParams["font.family"])
        mpl.rcParams["font.family"] = family
        mpl.rcParams["font.size"] = font_size or mpl.rcParams["font.size"]
        axes = _new_axes(panels) if ax is None else np.ravel(ax).tolist()
        if len(axes) != panels:
            raise InputError(f"this figure needs {panels} axes, not {len(axes)}")
        figure = axes[0].get_figure(root=True)
        if size is not None:
            figure.set_size_inches(size)
        yield axes
        if title is not None:
            (axes[0].set_title if panels == 1 else figure.suptitle)(literal(title), wrap=True)
        if ax is None and panels > 1:
            add_legend(figure, grow=size is None)
        elif entries := legend_entries(axes):
            axes[-1].legend(entries.values(), entries)
        for each in axes:
            _set_font(each, family, font_size)


def _set_font(ax: Axes, family: list[str], size: float | None) -> None:
    """Its labels may have been made, and its ticks may yet be, under other settings."""
    ax.tick_params(labelfontfamily=family, **({"labelsize": size} if size else {}))
    for label in (ax.title, ax.xaxis.label, ax.yaxis.label):
        label.set(family=family, size=size or label.get_size())


def _within(values: Any, span: tuple[float, float]) -> bool:
    return bool(span[0] <= np.min(values) <= np.max(values) <= span[1])


def _new_axes(panels: int) -> list[Axes]:
    size = users("figure.figsize") or size_for(panels)
    return panels_on(pyplot.figure(figsize=size, layout="compressed"), panels)


def one_or_all(axes: list[Axes]) -> Axes:
    """As `pyplot.subplots` gives them."""
    return axes[0] if len(axes) == 1 else np.array(axes)
