"""Figures in the house style, made without touching matplotlib's back end or global settings."""

from collections.abc import Iterator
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
STYLE: dict[Any, Any] = {
    "font.size": 14,
    "axes.titlesize": 14,
    "legend.fontsize": 13,
    "legend.frameon": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#EBEBEB",
    "hatch.color": "#888888",
    "hatch.linewidth": 0.6,
    "figure.constrained_layout.use": True,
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
            except (OSError, RuntimeError):
                continue
    installed = {font.name for font in manager.ttflist}
    return next((name for name in CJK_FONTS if name in installed), None)


def fonts(text: str = "") -> list[str]:
    """The font families for the current language, which must also be able to draw this text."""
    chinese = current.get() == "zh"
    lacking = {c for c in text if c.isprintable()} - _glyphs("DejaVu Sans")
    if not (chinese or lacking):
        return ["DejaVu Sans"]
    if (font := cjk_font()) is None:
        raise InputError(
            "Chinese text needs a CJK font: install Noto Sans CJK (on Debian or Ubuntu,"
            " `apt install fonts-noto-cjk`)"
        )
    if lacking := lacking - _glyphs(font):
        raise InputError(f"no font here can draw {min(lacking)!r}; rename what contains it")
    # Text beside a formula is set in the first font alone.
    return [font, "DejaVu Sans"] if chinese else ["DejaVu Sans", font]


def _glyphs(family: str) -> set[str]:
    return set(map(chr, font_manager.get_font(font_manager.findfont(family)).get_charmap()))


@contextmanager
def canvas(panels: int = 1, columns: int = 2, text: str = "") -> Iterator[tuple[Figure, list[Any]]]:
    """A figure and its axes. Draw and save it inside the block, where the style holds."""
    defaults = {key: value for key, value in mpl.rcParamsDefault.items() if key != "backend"}
    with mpl.rc_context(defaults | STYLE | {"font.family": fonts(text)}):
        columns = min(columns, panels)
        rows = -(-panels // columns)
        height = 5.2 if columns < 3 and rows == 1 else 0.9 + rows * (3.8 if columns < 3 else 2.9)
        figure = Figure((8.5 if panels == 1 else 11, height))
        yield figure, [figure.add_subplot(rows, columns, i + 1) for i in range(panels)]


def add_legend(figure: Figure) -> None:
    """One legend below all panels, where it hides nothing, in as many columns as fit."""
    entries: dict[str, Any] = {}
    for ax in figure.axes:
        for handle, label in zip(*ax.get_legend_handles_labels(), strict=True):
            entries.setdefault(
                label, handle[0] if isinstance(handle, ErrorbarContainer) else handle
            )
    for rows in range(1, len(entries) + 1):
        columns = -(-len(entries) // rows)
        legend = figure.legend(
            entries.values(), entries, loc="outside lower center", ncols=columns, handlelength=2.6
        )
        for key in legend.legend_handles:
            if isinstance(key, PathCollection):  # a sample's dots are too small for a key
                key.set_sizes([60])
        if legend.get_window_extent().width < 0.97 * figure.bbox.width or columns == 1:
            extra = legend.get_window_extent().height / figure.dpi - 0.6
            figure.set_figheight(figure.get_figheight() + max(extra, 0))
            return
        legend.remove()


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
    points = [{"x": _short(x), "y": _short(y)} for x, y in xy]
    for axis, segments in bars.items():
        for point, segment in zip(points, segments, strict=True):
            low, high = map(_short, segment[:, "xy".index(axis)])
            point |= {f"{axis}_low": low, f"{axis}_high": high}
    return points


def _short(value: float | None) -> float | None:
    return None if value is None else float(f"{value:.7g}")


def save(figure: Figure, path: Path) -> None:
    kind = path.suffix.removeprefix(".").lower()
    if kind not in ("pdf", "png", "svg"):
        raise InputError(f"{path} must end in .pdf, .png or .svg")
    figure.savefig(path, format=kind, metadata={"CreationDate": None} if kind == "pdf" else None)
