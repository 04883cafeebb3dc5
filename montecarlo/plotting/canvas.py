"""The house style, fonts, layout and legends, and a figure's files."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib import font_manager
from matplotlib.collections import PathCollection
from matplotlib.container import ErrorbarContainer
from matplotlib.figure import Figure

from montecarlo.language import current
from theory import InputError

CJK_FONTS = (
    "Noto Sans CJK SC", "Noto Sans SC", "Source Han Sans SC", "PingFang SC", "Microsoft YaHei",
    "Hiragino Sans GB", "WenQuanYi Zen Hei", "WenQuanYi Micro Hei", "SimHei", "Noto Sans CJK JP",
)  # fmt: skip
HOUSE: dict[Any, Any] = {
    "font.size": 14,
    "axes.titlesize": "medium",
    "figure.titlesize": "large",
    "legend.fontsize": "small",
    "legend.frameon": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#EBEBEB",
    "hatch.color": "#888888",
    "hatch.linewidth": 0.6,
    "savefig.dpi": 130,
}


@cache
def cjk_font() -> str | None:
    manager = font_manager.fontManager
    if not {font.name for font in manager.ttflist} & set(CJK_FONTS):
        # matplotlib's list of fonts is cached, and misses any that were installed since.
        for path in set(font_manager.findSystemFonts()) - {font.fname for font in manager.ttflist}:
            try:
                manager.addfont(path)
            except OSError, RuntimeError:
                continue
    installed = {font.name for font in manager.ttflist}
    return next((name for name in CJK_FONTS if name in installed), None)


def fonts(text: str = "", usual: Sequence[str] = ("DejaVu Sans",)) -> list[str]:
    """The font families for the current language, which must also be able to draw this text."""
    chinese = current.get() == "zh"
    lacking = {c for c in text if c.isprintable()} - _glyphs("DejaVu Sans")
    if not (chinese or lacking):
        return list(usual)
    if (font := cjk_font()) is None:
        raise InputError(
            "Chinese text needs a CJK font: install Noto Sans CJK (on Debian or Ubuntu,"
            " `apt install fonts-noto-cjk`)"
        )
    if lacking := lacking - _glyphs(font):
        raise InputError(f"no font here can draw {min(lacking)!r}; rename what contains it")
    # Text beside a formula is set in the first font alone.
    return list(dict.fromkeys([font, *usual, "DejaVu Sans"] if chinese else [*usual, font]))


@cache
def _glyphs(family: str) -> set[str]:
    return set(map(chr, font_manager.get_font(font_manager.findfont(family)).get_charmap()))


@contextmanager
def canvas(panels: int = 1, text: str = "") -> Iterator[tuple[Figure, list[Any]]]:
    """A report's figure and its axes. Draw and save it inside the block, where the style holds."""
    defaults = {key: value for key, value in mpl.rcParamsDefault.items() if key != "backend"}
    with mpl.rc_context(defaults | HOUSE | {"font.family": fonts(text)}):
        figure = Figure(size_for(panels), layout="compressed")
        yield figure, panels_on(figure, panels)


def _shape(panels: int) -> tuple[int, int]:
    columns = 2 if panels == 4 else min(panels, 3)
    return -(-panels // columns), columns


def size_for(panels: int) -> tuple[float, float]:
    rows, columns = _shape(panels)
    height = 5.2 if panels < 3 else 1.1 + rows * (3.8 if columns < 3 else 3)
    return 8.5 if panels == 1 else 11, height


def panels_on(figure: Figure, panels: int) -> list[Any]:
    return [figure.add_subplot(*_shape(panels), i + 1) for i in range(panels)]


def legend_entries(axes: Sequence[Any]) -> dict[str, Any]:
    entries: dict[str, Any] = {}
    for ax in axes:
        for handle, label in zip(*ax.get_legend_handles_labels(), strict=True):
            entries.setdefault(
                label, handle[0] if isinstance(handle, ErrorbarContainer) else handle
            )
    return entries


def add_legend(figure: Figure, grow: bool = True) -> None:
    """One legend below all panels, where it hides nothing, in as many columns as fit. It replaces
    theirs, and keeps its font."""
    entries, font = legend_entries(figure.axes), None
    for own in filter(None, (ax.get_legend() for ax in figure.axes)):
        font = own.get_texts()[0].get_fontproperties()
        own.remove()
    for columns in sorted({-(-len(entries) // rows) for rows in range(1, len(entries) + 1)})[::-1]:
        legend = figure.legend(
            entries.values(),
            entries,
            loc="outside lower center",
            ncols=columns,
            handlelength=2.6,
            prop=font,
        )
        for key in legend.legend_handles:
            if isinstance(key, PathCollection):  # a sample's dots are too small for a key
                key.set_sizes([60])
        if legend.get_window_extent().width < 0.93 * figure.bbox.width or columns == 1:
            extra = legend.get_window_extent().height / figure.dpi - 0.6
            figure.set_figheight(figure.get_figheight() + grow * max(extra, 0))
            if any(ax.get_aspect() == 1 for ax in figure.axes):
                lay_out(figure)  # their titles get room only when they are laid out again
            return
        legend.remove()


def lay_out(figure: Figure) -> None:
    if engine := figure.get_layout_engine():
        engine.execute(figure)


def kind_of(path: Path) -> str:
    if (kind := path.suffix.removeprefix(".").lower()) not in ("pdf", "png", "svg"):
        raise InputError(f"{path} must end in .pdf, .png or .svg")
    return kind


def save(figure: Figure, path: Path) -> None:
    kind = kind_of(path)
    figure.savefig(path, format=kind, metadata={"CreationDate": None} if kind == "pdf" else None)
