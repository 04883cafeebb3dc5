"""The natural figure for a sweep: curves with intervals and theory lines, or a heat map."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any, Unpack

import numpy as np
import pandas as pd

from montecarlo.engines.estimate import Estimate
from montecarlo.language import power, tr
from montecarlo.plotting import marks
from montecarlo.plotting.look import Look, drawing
from montecarlo.plotting.marks import Axes, literal
from montecarlo.rules.parameters import USUAL
from montecarlo.sweeps.rows import CELL, COLUMNS, INTERVALS, RUN
from theory import InputError

MOST_SERIES = 24
COMPARED = ("k", "m")  # the options that have a best value


def plot(
    table: Any, x: str | None = None, y: str | None = None, ax: Axes = None, **look: Unpack[Look]
) -> Axes:
    """A heat map if y is a swept option, or if just N and many k were swept; otherwise curves.

    The table is a sweep's, or the rows of `theory`.
    """
    table = _prepared(table)
    x, y = ({"N": "n", "M": "m"}.get(name or "", name) for name in (x, y))
    for column in filter(None, (x, y)):
        if column not in table or not pd.to_numeric(table[column], errors="coerce").notna().any():
            usable = [c for c in (*_axes(table), *_measures(table)) if table[c].notna().any()]
            raise InputError(f"there are no numbers under {column!r}; try {', '.join(usable)}")
    if y in _axes(table):
        return plot_heat_map(table, x or ("k" if y == "n" else "n"), y, ax=ax, **look)
    crossed = set(_varying(_by_formula(table, "n"))) == {"n", "k"} and table["n"].nunique() > 1
    if not (x or y) and crossed and table["k"].nunique() > 3:
        return plot_heat_map(table, ax=ax, **look)
    return plot_curves(table, x, y or "error", ax, **look)


def plot_curves(
    table: Any, x: str | None = None, y: str = "error", ax: Axes = None, **look: Unpack[Look]
) -> Axes:
    """y against x, with a series for each setting of everything else that varies."""
    table = _prepared(table)
    with drawing(ax, text=_names(table), **look) as (ax,):
        _curves(ax, table, x, y)
    return ax


def _curves(ax: Axes, table: pd.DataFrame, x: str | None, y: str) -> None:
    x = x or max(_axes(table), key=lambda column: table[column].nunique())
    if table[x].isna().all():
        raise InputError(f"no row has a value of {x}")
    table = _spread(_numbered(_without(_by_formula(table[table[y].notna()], x), x)), x)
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
    place, levels = _scale(ax, table[x]), dict[float, tuple[str, Any]]()
    for series, (values, rows) in enumerate(groups):
        rows = rows.sort_values(x)
        named = ", ".join(filter(None, map(_label, keys, values, strict=True)))
        label = named or rows["rule"].iloc[0]
        xs = _estimates(rows, x) if x in INTERVALS else place(rows[x])
        marks.simulated(ax, xs, _estimates(rows, y), literal(label), series, joined=True)
        if x in INTERVALS:
            continue
        colour = marks.colour(series) if len(groups) > 1 else None
        _theory(ax, xs, rows, y, colour)
        if y == "error" and x in ("n", "k"):
            _line(ax, marks.bound, xs, rows["theory_upper"], tr("upper bound on the limit"), colour)
        if rows["bayes"].round(12).nunique() == 1:
            levels.setdefault(rows["bayes"].round(12).iloc[0], (rows["problem"].iloc[0], colour))
        elif y == "error":
            marks.bayes(ax, place(rows[x]), rows["bayes"])
    for level, (name, colour) in levels.items() if y == "error" else ():
        named = literal(tr("Bayes error of {problem}", problem=name))
        marks.bayes(ax, None, level, named if len(levels) > 1 else "")
        if len(levels) > 1:
            ax.lines[-1].set_color(colour)
    if y == "excess" and (table[y] > 0).all():
        ax.set_yscale("log")
    ax.set(title=_title(table), xlabel=_name(x), ylabel=_name(y))


def plot_heat_map(
    table: Any,
    x: str = "n",
    y: str = "k",
    value: str = "error",
    ax: Axes = None,
    **look: Unpack[Look],
) -> Axes:
    """The value over two options, with the best k or M marked wherever several were compared."""
    table = _prepared(table)
    with drawing(ax, text=_names(table), **look) as (ax,):
        _heat_map(ax, _without(table.dropna(subset=[x, y, value]), x, y), x, y, value)
    return ax


def _heat_map(ax: Axes, table: pd.DataFrame, x: str, y: str, value: str) -> None:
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
    colours, numbered = marks.colour_map("cividis_r"), max(grid.shape) <= 8
    image = ax.imshow(grid, origin="lower", aspect="auto", cmap=colours, vmax=top)
    extend = "max" if top < most else "neither"
    ax.figure.colorbar(image, ax=ax, label=_name(value), extend=extend)
    for (i, j), cell in np.ndenumerate(grid.to_numpy() if numbered else []):
        if not np.isnan(cell):
            ink = "white" if np.mean(image.to_rgba(cell)[:3]) < 0.5 else "black"
            ax.text(j, i - 0.22, f"{cell:.4f}", ha="center", va="center", color=ink, size="small")
    # Fewer errors are no merit in a rule that rejects.
    if value in ("error", "excess", "risk") and table["reject"].isna().all():
        _best(ax, grid, x, y, 0.15 * numbered)
    for axis, name, values in ((ax.xaxis, x, grid.columns), (ax.yaxis, y, grid.index)):
        ticks = range(0, len(values), 1 + len(values) // 12)
        axis.set_ticks(ticks, [_number(values[i]) for i in ticks])
        axis.set_label_text(_name(name))
    ax.grid(False)
    ax.set_title(_title(table))


def _best(ax: Axes, grid: pd.DataFrame, x: str, y: str, lift: float) -> None:
    option = next((each for each in COMPARED if each in (x, y)), None)
    lines = grid.to_numpy() if option == x else grid.to_numpy().T
    if option and len(compared := np.flatnonzero(np.isfinite(lines).sum(axis=1) > 1)):
        best = np.nanargmin(lines[compared], axis=1)
        across, up = (best, compared) if option == x else (compared, best)
        label = tr("best {option}", option=_name(option))
        ax.plot(across, up + lift, "*", ms=15, mfc="white", mec="black", label=label)


def _prepared(table: Any) -> pd.DataFrame:
    """With every column of a sweep. The rows of `theory` are their own limits."""
    if (table := pd.DataFrame(table)).empty:
        raise InputError("there are no rows to plot")
    if lacking := [key for key in ("problem", "rule", "error", "bayes") if key not in table]:
        raise InputError(f"these rows have no {lacking[0]!r}: plot a sweep, or theory with a rule")
    if "accuracy" in table and "error_se" not in table:
        table = table.assign(theory_upper=table.get("upper"))
    return _newest(table.assign(**{key: None for key in COLUMNS if key not in table}))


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


def _newest(table: pd.DataFrame) -> pd.DataFrame:
    """Of rows that several versions of bayesgap computed for one cell, the newest version's."""
    if table["version"].nunique() < 2:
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
    errors = rows.get(f"{column}_se", 0 * rows[column]).astype(float).fillna(0)
    freedom = rows["samples"].astype(float).fillna(np.inf) - 1
    return list(map(Estimate, rows[column], errors, freedom, strict=True))


def _theory(ax: Axes, xs: Any, rows: pd.DataFrame, y: str, colour: str | None) -> None:
    column = {"error": "theory", "reject": "theory_reject", "risk": "theory_risk"}.get(y)
    if column is None or rows[column].isna().all() or (rows["rule"] == "bayes").all():
        return
    label, applies = tr("limit"), rows["theory_applies"].fillna(False).astype(bool)
    if not applies.any():
        label = tr("textbook formula, where it is not the limit")
    elif not applies.all() and rows["ratio"].nunique() > 1:
        label = tr("textbook formula: the limit at ratio ∞")
    elif not applies.all():
        label = tr("textbook formula: the limit only at M = 0")
    _line(ax, partial(marks.limit, variant=not applies.all()), xs, rows[column], label, colour)


def _line(ax: Axes, mark: Any, xs: Any, ys: pd.Series, label: str, colour: Any) -> None:
    """A series' own line takes its colour, and its key in the legend takes none."""
    if ys.isna().all():
        return
    place = (None, ys.iloc[0]) if len(ys) == 1 else (xs, ys.astype(float))
    mark(ax, *place, None if colour else label)
    if colour:
        ax.lines[-1].set_color(colour)
        mark(ax, [], [], label)
        ax.lines[-1].set_color(marks.ink())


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
    return f"{_name(key)} = {_number(value)}"


def _number(value: float) -> str:
    return "∞" if value == np.inf else power(value) if value % 1 == 0 else f"{value:g}"


def _names(table: pd.DataFrame) -> str:
    return "".join(map(str, pd.unique(table[["problem", "rule", "settings"]].to_numpy().ravel())))


def _name(column: str) -> str:
    names = {"n": "N", "m": "M", "error": tr("error rate"), "reject": tr("reject rate")}
    names |= {"kept": tr("share kept"), "excess": tr("error above P*"), "risk": tr("risk")}
    names |= {"problem_id": tr("problem version"), "rule_id": tr("rule version")}
    return names.get(column) or literal(column.replace("_", " "))


def _title(table: pd.DataFrame) -> str:
    shared = [table[key].iloc[0] for key in ("problem", "rule") if table[key].nunique() == 1]
    alike = [key for key in _axes(table) if table[key].nunique(False) == 1]
    fixed = [_label(key, table[key].iloc[0]) for key in alike]
    return literal(", ".join(filter(None, shared + fixed)))
