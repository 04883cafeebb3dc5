"""The natural figure for a sweep: curves with intervals and theory lines, or a heat map."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from montecarlo.engines.estimate import Estimate
from montecarlo.language import power
from montecarlo.plotting import marks
from montecarlo.plotting.canvas import add_legend, canvas, fonts, save
from montecarlo.plotting.marks import Axes, literal
from montecarlo.rules.parameters import USUAL
from montecarlo.sweeps.rows import CELL, INTERVALS, RUN
from theory import InputError

NAMES = {"problem_id": "problem version", "rule_id": "rule version"}
NAMES |= {"n": "N", "m": "M", "error": "error rate", "reject": "reject rate", "kept": "share kept"}
MOST_SERIES = 24


def plot(table: pd.DataFrame, x: str | None = None, y: str | None = None, ax: Axes = None) -> Axes:
    """A heat map if y is a swept option, or if just N and many k were swept; otherwise curves."""
    if table.empty:
        raise InputError("there are no rows to plot")
    x, y = ({"N": "n", "M": "m"}.get(name or "", name) for name in (x, y))
    for column in filter(None, (x, y)):
        if column not in table or not pd.to_numeric(table[column], errors="coerce").notna().any():
            usable = [c for c in (*_axes(table), *_measures(table)) if table[c].notna().any()]
            raise InputError(f"there are no numbers under {column!r}; try {', '.join(usable)}")
    if y in _axes(table):
        return plot_heat_map(table, x or ("k" if y == "n" else "n"), y, ax=ax)
    swept = set(_varying(_by_formula(_newest(table), "n")))
    if (
        not (x or y)
        and swept == {"n", "k"}
        and table["k"].nunique() > 3
        and table["n"].nunique() > 1
    ):
        return plot_heat_map(table, ax=ax)
    return plot_curves(table, x, y or "error", ax)


def plot_curves(
    table: pd.DataFrame, x: str | None = None, y: str = "error", ax: Axes = None
) -> Axes:
    """y against x, with a series for each setting of everything else that varies."""
    ax = ax or _new_axes()
    x = x or max(_axes(table), key=lambda column: table[column].nunique())
    if table[x].isna().all():
        raise InputError(f"no row has a value of {x}")
    table = _spread(_numbered(_without(_by_formula(_newest(table[table[y].notna()]), x), x)), x)
    keys = [key for key in _varying(table, x) if key != x]
    keys = [key for key in keys if key != "quorum" or x != "reject"]
    if x == "k" and (table["quorum"].dropna() == table["k"][table["quorum"].notna()]).all():
        keys = [key for key in keys if key != "quorum"]
    groups = list(table.groupby(keys, dropna=False, sort=False)) if keys else [((), table)]
    if len(groups) > MOST_SERIES:
        raise InputError(
            f"that is {len(groups)} curves, by {', '.join(keys)}; plot at most {MOST_SERIES}, or"
            " give y as an option for a heat map"
        )
    place, levels = _scale(ax, table[x]), dict[float, tuple[str, str | None]]()
    for series, (values, rows) in enumerate(groups):
        rows = rows.sort_values(x)
        label = ", ".join(filter(None, map(_label, keys, values))) or rows["rule"].iloc[0]
        xs = _estimates(rows, x) if x in INTERVALS else place(rows[x])
        marks.simulated(ax, xs, _estimates(rows, y), literal(label), series, joined=True)
        if x not in INTERVALS:
            # With several curves, each one's theory takes its colour.
            colour = marks.style_of(series)["color"] if len(groups) > 1 else None
            _theory(ax, place(rows[x]), rows, y, colour)
            if rows["bayes"].round(12).nunique() > 1:
                if y == "error":
                    marks.bayes(ax, place(rows[x]), rows["bayes"])
                continue
            levels.setdefault(rows["bayes"].round(12).iloc[0], (rows["problem"].iloc[0], colour))
    for level, (name, colour) in levels.items() if y == "error" else ():
        marks.bayes(ax, None, level, literal(f"Bayes error of {name}") if len(levels) > 1 else "")
        if len(levels) > 1:
            ax.lines[-1].set_color(colour)
    if y == "excess" and (table[y] > 0).all():
        ax.set_yscale("log")
    ax.set(xlabel=NAMES.get(x, literal(x)), ylabel=NAMES.get(y, y.replace("_", " ")))
    return _finished(ax, table)


def plot_heat_map(
    table: pd.DataFrame, x: str = "n", y: str = "k", value: str = "error", ax: Axes = None
) -> Axes:
    """The value over two options, with the best y for each x marked."""
    ax = ax or _new_axes()
    table = _without(_newest(table.dropna(subset=[x, y, value])), x, y)
    if x == y or table.empty:
        raise InputError(f"a heat map needs rows that have two different options, not {x} and {y}")
    if table.duplicated([x, y]).any():
        others = ", ".join(key for key in _varying(table) if key not in (x, y)) or "nothing"
        raise InputError(
            f"a heat map needs one row for each {x} and {y}; these also vary in {others}"
        )
    grid = table.pivot(index=y, columns=x, values=value).astype(float)
    # A few cells with k near N would otherwise take the whole range of colours.
    least, typical, most = np.nanquantile(grid, [0, 0.75, 1])
    top = min(least + 2 * (typical - least), most) if typical > least else most
    image = ax.imshow(grid, origin="lower", aspect="auto", cmap="cividis_r", vmax=top)
    extend = "max" if top < most else "neither"
    ax.figure.colorbar(image, ax=ax, label=NAMES.get(value, value), extend=extend)
    for (i, j), cell in np.ndenumerate(grid.to_numpy() if max(grid.shape) <= 8 else []):
        ink = "white" if image.norm(cell) > 0.5 else "black"
        ax.text(
            j,
            i - 0.22,
            "" if np.isnan(cell) else f"{cell:.4f}",
            ha="center",
            va="center",
            color=ink,
            size="small",
        )
    best = np.nanargmin(grid.to_numpy(), axis=0)
    ax.plot(
        best + 0.15 * (max(grid.shape) <= 8),
        "*",
        ms=15,
        mfc="white",
        mec="black",
        label=f"best {NAMES.get(y, y)}",
    )
    for axis, name, values in ((ax.xaxis, x, grid.columns), (ax.yaxis, y, grid.index)):
        ticks = range(0, len(values), 1 + len(values) // 12)
        axis.set_ticks(ticks, [_number(values[i]) for i in ticks])
        axis.set_label_text(NAMES.get(name, name))
    ax.grid(False)
    return _finished(ax, table)


def save_plot(table: pd.DataFrame, path: Path, x: str | None = None, y: str | None = None) -> None:
    with canvas(text=_names(table)) as (figure, (ax,)):
        plot(table, x, y, ax).get_legend().remove()
        add_legend(figure)
        save(figure, path)


def _axes(table: pd.DataFrame) -> list[str]:
    """The numbers that can be swept: the usual ones, and any setting that has a column."""
    names = " ".join(map(str, pd.unique(table[["problem", "settings"]].to_numpy().ravel())))
    own = [name for key in re.findall(r"(\w+)=", names) for name in (key, f"{key}_setting")]
    numeric = table.select_dtypes("number")
    return list(dict.fromkeys(["n", *USUAL, *(c for c in own if c in numeric and c not in RUN)]))


def _measures(table: pd.DataFrame) -> list[str]:
    return [column for column in table if f"{column}_se" in table]


def _by_formula(table: pd.DataFrame, x: str) -> pd.DataFrame:
    """Along n, rows whose k is one function of n are one series."""
    if x != "n" or "k_of_n" not in table:
        return table
    growing = table["k_of_n"].notna()
    named = (table["settings"].fillna("") + ",k=" + table["k_of_n"].astype(str)).str.lstrip(",")
    usual = {key: table[key].mask(growing) for key in ("k", "quorum")}
    return table.assign(settings=table["settings"].mask(growing, named), **usual)


def _without(table: pd.DataFrame, *axes: str) -> pd.DataFrame:
    """With these settings taken out of the names that tell series apart."""
    setting = "|".join(re.escape(axis.removesuffix("_setting")) for axis in axes)
    pattern = rf"(?<!\w)({setting})=[^,]*,?"
    for column in ("problem", "settings"):
        names = table[column].astype("string").str.replace(pattern, "", regex=True).str.rstrip(",:")
        if (names.fillna("") != table[column].fillna("")).any():  # then so did its digest
            table = table.assign(**{"problem_id" if column == "problem" else "rule_id": None})
        table = table.assign(**{column: names.replace("", None).astype(object)})
    return table


def _new_axes() -> Axes:
    from matplotlib import pyplot  # only now, so that a notebook shows the figure

    return pyplot.subplots(layout="constrained")[1]


def _newest(table: pd.DataFrame) -> pd.DataFrame:
    """Of rows that several versions of bayesgap computed for one cell, the newest version's."""
    table = table.assign(**{key: None for key in RUN if key not in table})
    if "version" not in table or table["version"].nunique() < 2:
        return table
    names = table["version"].fillna("")
    ranks = names.map({name: i for i, name in enumerate(sorted(set(names), key=_numbers_in))})
    # Another version may choose another engine, and work out other digests.
    cell = [table[key] for key in (*CELL, *RUN) if key not in ("engine", "problem_id", "rule_id")]
    return table[ranks == ranks.groupby(cell, dropna=False).transform("max")]


def _numbers_in(version: str) -> list[int]:
    return list(map(int, re.findall(r"\d+", version)))


def _varying(table: pd.DataFrame, *axes: str) -> list[str]:
    """The columns that tell rows apart. Rows of different runs are never joined."""
    table = _numbered(table)
    named = [key for key in CELL if table[key].nunique(dropna=key != "settings") > 1]
    runs = [key for key in RUN if key != "engine" and table[key].nunique(dropna=False) > 1]
    if table["engine"].nunique() > 1 and table.duplicated([*CELL, *axes, *runs]).any():
        runs.append("engine")
    return named + runs


def _spread(table: pd.DataFrame, x: str) -> pd.DataFrame:
    """Rows of a rule that does not take x hold for every x."""
    lacking = table[table[x].isna()]
    spread = [lacking.assign(**{x: value}) for value in table[x].dropna().unique()]
    return (
        pd.concat([table[table[x].notna()], *spread], ignore_index=True) if len(lacking) else table
    )


def _scale(ax: Axes, values: pd.Series) -> Callable[[Any], Any]:
    """Suit the x axis to the values, and give the function that places them on it."""
    distinct = np.sort(values.unique().astype(float))
    if np.isinf(distinct).any():
        ax.set_xticks(range(len(distinct)), map(_number, distinct))
        return lambda xs: np.searchsorted(distinct, xs.to_numpy(float))
    if distinct[0] > 0 and distinct[-1] >= 50 * distinct[0] and len(distinct) < distinct[-1] / 4:
        ax.set_xscale("log")
    if len(distinct) <= 13 and values.name not in INTERVALS:
        ax.set_xticks(distinct, map(_number, distinct))
        ax.minorticks_off()
    return lambda xs: xs.to_numpy(float)


def _estimates(rows: pd.DataFrame, column: str) -> list[Estimate]:
    errors = rows.get(f"{column}_se", 0 * rows[column]).fillna(0)
    freedom = rows["samples"].astype(float).fillna(np.inf) - 1
    return list(map(Estimate, rows[column], errors, freedom))


def _theory(ax: Axes, xs: Any, rows: pd.DataFrame, y: str, colour: str | None) -> None:
    column = {"error": "theory", "reject": "theory_reject", "risk": "theory_risk"}.get(y)
    if column is None or rows[column].isna().all() or (rows["rule"] == "bayes").all():
        return
    true = bool(rows["theory_applies"].all())
    label = "limit" if true else "textbook formula, where it is not the limit"
    xs, ys = (None, rows[column].iloc[0]) if len(rows) == 1 else (xs, rows[column])
    marks.limit(ax, xs, ys, label, variant=not true)
    ax.lines[-1].set_color(colour or marks.BLUE)


def _numbered(table: pd.DataFrame) -> pd.DataFrame:
    """Digests as the version of a problem or rule, counted in the order of the rows."""
    table = table.reset_index(drop=True)
    versions = {
        f"{key}_id": table.groupby([key, "settings"], dropna=False)[f"{key}_id"].transform(
            lambda digests: pd.factorize(digests, use_na_sentinel=False)[0] + 1
        )
        for key in ("problem", "rule")
    }
    return table.assign(**versions)


def _label(key: str, value: Any) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, str):
        return value if key in CELL else f"{key} {value}"
    return f"{NAMES.get(key, key)} = {_number(value)}"


def _number(value: float) -> str:
    return "∞" if value == np.inf else power(value) if value % 1 == 0 else f"{value:g}"


def _names(table: pd.DataFrame) -> str:
    return "".join(map(str, pd.unique(table[["problem", "rule", "settings"]].to_numpy().ravel())))


def _finished(ax: Axes, table: pd.DataFrame) -> Axes:
    shared = [table[key].iloc[0] for key in ("problem", "rule") if table[key].nunique() == 1]
    fixed = [
        _label(key, table[key].max()) for key in _axes(table) if table[key].nunique(False) == 1
    ]
    family = fonts(_names(table))
    ax.set_title(literal(", ".join(filter(None, shared + fixed))), family=family, wrap=True)
    handles, labels = ax.get_legend_handles_labels()
    entries = dict(zip(labels, handles, strict=True))
    ax.legend(entries.values(), entries, prop={"family": family})
    return ax
