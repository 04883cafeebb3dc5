"""Every built-in rule: its options, its formulas, and how each engine runs it."""

from dataclasses import dataclass
from functools import cache
from pkgutil import resolve_name
from typing import Any

import numpy as np

import theory
from montecarlo.engines.cell import Cell, Rule
from montecarlo.limits import check_k
from theory import linear
from theory.basics import Array
from theory.rejecting import check_quorum

_resolved = cache(resolve_name)


@dataclass(frozen=True)
class _Lazy:
    """A function that is imported when it is first called, so that theory alone loads no numba."""

    name: str

    def __call__(self, *args: Any) -> Any:
        return _resolved(f"montecarlo.{self.name}")(*args)


def _direct(name: str) -> _Lazy:
    return _Lazy(f"engines.scoring:{name}")


def _local(name: str) -> _Lazy:
    return _Lazy(f"engines.local.procedures:{name}")


def _check_votes(cell: Cell) -> None:
    if cell.n:
        check_k(cell.k, cell.n)
    if cell.rule.rejects:
        check_quorum(cell.k, cell.quorum)


def _check_judges(cell: Cell) -> None:
    _check_votes(cell)
    if cell.n and not _judged_independently(cell):
        _Lazy("rules.editing:check_judges")(cell.n, cell.k, cell.ratio)


def _check_parts(cell: Cell) -> None:
    if cell.n and cell.m:
        _Lazy("rules.editing:check_parts")(cell.n, cell.parts)


def _check_two_classes(cell: Cell) -> None:
    linear.check_two_classes(cell.problem.classes, cell.rule.name)


def _judged_independently(cell: Cell) -> bool:
    return cell.ratio == np.inf or cell.m == 0


def _edited(eta: Array, cell: Cell) -> Array:
    return theory.edited_error(eta, cell.k, cell.m)


def _knn_bounds(cell: Cell) -> tuple[float, float | None]:
    bayes, classes = cell.problem.bayes.value, cell.problem.classes
    if cell.k <= 2:
        return bayes, float(theory.cover_hart(bayes, classes))
    return bayes, float(theory.knn_bound(bayes, cell.k)) if classes == 2 else None


def _edited_bounds(cell: Cell) -> tuple[float, float | None]:
    bayes, two = cell.problem.bayes.value, cell.problem.classes == 2
    return bayes, bayes * theory.worst_edited_ratio(cell.k, cell.m) if two else None


_RULES = [
    Rule(
        "bayes",
        summary="The optimal rule.",
        formula=lambda eta, cell: theory.bayes_error(eta),
        finite=lambda cell: cell.problem.bayes,
        direct=_direct("bayes"),
    ),
    Rule(
        "knn",
        summary="The majority of the k nearest points.",
        options=("k",),
        shared=("k",),
        check=_check_votes,
        formula=lambda eta, cell: theory.knn_error(eta, cell.k),
        finite=lambda cell: theory.finite_knn_error(cell.problem, cell.n, cell.k),
        bounds=_knn_bounds,
        direct=_direct("votes"),
        local=_local("votes"),
    ),
    Rule(
        "reject",
        summary="The (k, k′) rule: a class with a quorum of the k votes, or a reject.",
        options=("k", "quorum"),
        shared=("k", "quorum"),
        check=_check_votes,
        formula=lambda eta, cell: theory.reject_rates(eta, cell.k, cell.quorum),
        finite=lambda cell: theory.finite_reject_rates(cell.problem, cell.n, cell.k, cell.quorum),
        direct=_direct("votes"),
        local=_local("votes"),
        rejects=True,
    ),
    Rule(
        "holdout",
        summary="Each round edits one part by the other; ratio inf gives each point fresh judges.",
        options=("k", "m", "ratio"),
        shared=("m",),
        defaults={"ratio": 1.0},
        check=_check_judges,
        formula=_edited,
        applies=_judged_independently,
        edits=True,
        bounds=_edited_bounds,
        direct=_direct("judged"),
        local=_local("edited"),
    ),
    Rule(
        "wilson",
        summary="Each round judges every point by all the others.",
        options=("k", "m"),
        shared=("m",),
        check=_check_judges,
        formula=_edited,
        applies=_judged_independently,
        edits=True,
        direct=_direct("judged"),
    ),
    Rule(
        "multiedit",
        summary="Each round deals the sample into parts, and judges each by 1-NN on the next.",
        options=("m", "parts"),
        shared=("m",),
        check=_check_parts,
        formula=_edited,
        applies=_judged_independently,
        edits=True,
        direct=_direct("multiedit"),
    ),
    Rule(
        "edit-reject",
        summary="Editing by the (k, k′) rule, which moves the points it rejects to a reject class.",
        options=("k", "quorum", "ratio"),
        check=_check_judges,
        formula=lambda eta, cell: theory.edit_reject_rates(eta, cell.k, cell.quorum),
        applies=_judged_independently,
        edits=True,
        direct=_direct("judged"),
        local=_local("edited"),
        rejects=True,
    ),
    Rule(
        "condense",
        summary="Hart's condensing, after m rounds of multiedit.",
        options=("m",),
        shared=("m",),
        check=_check_parts,
        edits=True,
        direct=_direct("condensed"),
    ),
    Rule(
        "fisher",
        summary="Fisher's discriminant; a linear machine for more than two classes.",
        defaults={"threshold": "prior"},
        population=theory.population_fisher,
        direct=_direct("fisher"),
        linear=True,
    ),
    Rule(
        "perceptron",
        summary="The perceptron, from zero weights.",
        defaults={"passes": 1000, "batch": False, "step": 1.0, "decay": 0.0},
        check=_check_two_classes,
        direct=_direct("perceptron"),
        linear=True,
    ),
    Rule(
        "fewest-errors",
        summary="The linear rule with the fewest training errors.",
        check=_check_two_classes,
        population=theory.best_linear,
        applies=lambda cell: cell.n == 0 or cell.problem.dim == 1,  # elsewhere, a heuristic
        direct=_direct("fewest_errors"),
        linear=True,
        method=lambda cell: _Lazy("rules.fewest_errors:method")(cell.n, cell.problem.dim),
    ),
    Rule(
        "mse",
        summary="Least squares on the signed points, with b = 1.",
        check=_check_two_classes,
        population=theory.population_mse,
        direct=_direct("least_squares"),
        linear=True,
    ),
]
RULES = {rule.name: rule for rule in _RULES}
