"""What rules do with one sample: the regions that they decide, and the points that they keep."""

from dataclasses import replace
from itertools import islice
from typing import Any, Unpack

import numpy as np

from montecarlo.engines.cell import Cell
from montecarlo.engines.estimate import Estimate
from montecarlo.figures.view import View
from montecarlo.language import tr
from montecarlo.limits import whole
from montecarlo.plotting import marks
from montecarlo.plotting.look import Look, drawing, one_or_all
from montecarlo.plotting.marks import Axes, literal
from montecarlo.rules.editing import Edited, Editing
from montecarlo.rules.knn import KNN
from montecarlo.rules.labels import REJECTED
from montecarlo.sweeps.grid import cells_of, listed
from montecarlo.typeset import with_error
from montecarlo.user_code import blamed
from theory import Array, InputError, Problem, load_problem
from theory.settings import written

MOST_PANELS, MOST_POINTS = 12, 100_000
ROOMY = 2.5  # inches; a narrower panel has smaller dots
QUERIES = 20_000  # on which each panel's error is measured


def plot_boundary(
    problem: Any = "ripley",
    rule: Any = None,
    *,
    n: int = 200,
    k: Any = None,
    seed: int = 0,
    ax: Axes = None,
    **look: Unpack[Look],
) -> Axes:
    """A panel for each rule and k, all trained on one sample. By default, k = 1 beside k = 15."""
    problem, n = load_problem(problem), _size(n)
    k = [1, min(15, n)] if rule is None and k is None else k
    cells = cells_of(problem, "knn" if rule is None else rule, n=n, k=k)
    if len(cells) > MOST_PANELS:
        raise InputError(f"a figure may have {MOST_PANELS} panels, not {len(cells)}")
    view, rng = View(problem), np.random.default_rng(whole("seed", seed))
    (x, y), queries = _labelled(problem, n, rng), problem.queries(QUERIES, rng)
    eta, names = problem.posterior(queries), list(map(_name, cells))
    with drawing(ax, len(cells), "".join(names), **look) as axes:
        for each, cell, name in zip(axes, cells, names, strict=True):
            decided = _decided(cell, x, y, np.r_[queries, view.grid], seed)
            asked, regions = np.split(decided, [QUERIES])
            error = Estimate.mean((asked != REJECTED) * (1 - eta[np.arange(QUERIES), asked]))
            marks.shade(each, *view.on_grid(regions))
            _show(each, view, view.placed(x, y), y)
            measured = tr("error {error}", error=with_error(error.value, error.se))
            each.set_title(f"{literal(name)}\n{measured}")
    return one_or_all(axes)


def plot_editing(
    problem: Any = "ripley",
    rule: Any = "multiedit",
    *,
    n: int = 600,
    k: int | None = None,
    m: int | None = None,
    seed: int = 0,
    ax: Axes = None,
    **look: Unpack[Look],
) -> Axes:
    """A panel for the sample and for each of m rounds, with what that round dropped."""
    problem, rng = load_problem(problem), np.random.default_rng(whole("seed", seed))
    many = m is None and rule in ("multiedit", "condense")  # whose rounds are gentle
    cells = cells_of(problem, rule, n=_size(n), k=k, m=3 if many else m)
    if len(cells) > 1 or not isinstance(editor := cells[0].rule, Editing):
        raise InputError("name one rule of wilson, holdout, multiedit, edit-reject and condense")
    if editor.vote.rounds > MOST_PANELS - 2:
        raise InputError(f"a figure may show {MOST_PANELS - 2} rounds, not {editor.vote.rounds}")
    _check_trainable(cells[0])
    view, (x, y) = View(problem), _labelled(problem, cells[0].n, rng)
    stages = [Edited(np.arange(len(y)), y), *islice(editor.rounds(x, y, rng), editor.vote.rounds)]
    stages += stages[-1:] * (editor.vote.rounds + 1 - len(stages))  # if it ran out of judges
    if (last := editor.finished(x, stages[-1])) is not stages[-1]:
        stages.append(last)
    placed = view.placed(x, y)
    with drawing(ax, len(stages), **look) as axes:
        titles = [tr("the sample"), *(tr("round {m}", m=i + 1) for i in range(editor.vote.rounds))]
        for i, (each, title) in enumerate(zip(axes, [*titles, tr("condensed")], strict=False)):
            kept, labels, _ = stages[i]
            if len(dropped := np.setdiff1d(stages[max(i - 1, 0)].survivors, kept)):
                style = {"marker": "x", "color": marks.ink(), "alpha": 0.25, "lw": 0.8}
                each.scatter(*placed[dropped].T, 12, label=tr("dropped"), **style)
            _show(each, view, placed[kept], labels)
            each.set_title(tr("{stage}: {count} points", stage=title, count=len(kept)))
    return one_or_all(axes)


def _size(n: Any) -> int:
    if len(sizes := listed(n)) != 1:
        raise InputError("this figure is of one sample: give one n")
    return whole("n", sizes[0], (1, MOST_POINTS))


def _labelled(problem: Problem, n: int, rng: np.random.Generator) -> tuple[Array, Array]:
    x, y = problem.sample(n, rng)
    return x, problem.mislabel(y, rng)


def _name(cell: Cell) -> str:
    return f"{cell.rule}: {written(cell.rule.settings)}".replace(",", ", ").rstrip(": ")


def _check_trainable(cell: Cell) -> None:
    if "direct" not in cell.rule.engines:
        raise InputError(f"{_name(cell)} needs a fresh sample for each point, and cannot be drawn")


def _decided(cell: Cell, x: Array, y: Array, queries: Array, seed: int) -> Array:
    rule, problem = cell.rule, cell.problem
    if not rule.trains:
        return rule.settled(problem.posterior(queries), problem).argmax(axis=1)
    _check_trainable(cell)
    if isinstance(rule, KNN) and rule.decide == "risk":
        rule = replace(rule, loss=problem.loss or 1 - np.eye(problem.classes))
    with blamed(str(rule) if rule.is_users else "", but=()):
        return rule.apply(x, y, problem.classes, queries, np.random.default_rng([seed, 1]))[0]


def _show(ax: Axes, view: View, placed: Array, labels: Array) -> None:
    area = min(ax.bbox.width / ax.figure.dpi / ROOMY, 1) ** 2 * 5000 / max(len(labels), 1)
    marks.points(ax, placed, labels, size=float(np.clip(area, 2, 50)))
    view.bayes_boundary(ax)
    view.frame(ax)
