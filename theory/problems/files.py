"""Problem files: TOML that is only ever read as data."""

import tomllib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from theory.basics import Array, InputError
from theory.distributions import Axis, Component, Gaussian, Trapezoid, axis
from theory.problems.problem import Problem, check_size, product

Table = dict[str, Any]


def read_problem(path: Path) -> Problem:
    with _within(str(path)):
        try:
            document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        except OSError as error:
            raise InputError(f"cannot be read: {error.strerror}") from None
        except UnicodeDecodeError:
            raise InputError("is not UTF-8 text; save it as UTF-8") from None
        except tomllib.TOMLDecodeError as error:
            raise InputError(f"is not valid TOML: {error}") from None
        _only(document, "class")
        priors, classes = [], []
        for i, table in enumerate(_tables(document, "class", "class"), 1):
            with _within(f"class {i}"):
                priors.append(_share(table, "prior"))
                classes.append(_mixed(table) if "component" in table else _component(table))
        return Problem.from_distributions(classes, priors, path.stem)


def problem_text(problem: Problem) -> str:
    """A problem file that reads back as this problem."""
    mixture, lines = problem.mixture, []
    for label, prior in enumerate(mixture.priors.tolist()):
        lines += ["[[class]]", f"prior = {prior}"]
        own = np.flatnonzero(mixture.labels == label)
        if len(own) <= 1:  # a class with no prior may take any component
            lines += _keys(mixture.components[own[0] if prior else 0])
        for j in own if len(own) > 1 else ():
            lines += ["", "[[class.component]]", f"weight = {mixture.weights[j] / prior}"]
            lines += _keys(mixture.components[j])
        lines.append("")
    return "\n".join(lines)


def _keys(component: Component) -> list[str]:
    if isinstance(component, Gaussian):
        cov = np.diag(component.cov) if component.independent else component.cov
        family, values = "multivariate_normal", {"mean": component.mean, "cov": cov}
    else:
        family, values = _one_family(component.axes)
    return [f'family = "{family}"', *(f"{key} = {v.tolist()}" for key, v in values.items())]


def _one_family(axes: Sequence[Axis]) -> tuple[str, dict[str, Array]]:
    if all(isinstance(a, Trapezoid) for a in axes) and len({a.family for a in axes}) > 1:
        shapes = [(a.shapes[0], a.shapes[-1]) if a.shapes else (0, 1) for a in axes]
        axes = [axis("trapezoid", *s, a.loc, a.scale) for s, a in zip(shapes, axes, strict=True)]
    if len({a.family for a in axes}) > 1:
        raise InputError("a problem file gives all coordinates of a component one family")
    family = axes[0].family
    keys = [*(family.shapes or "").replace(",", " ").split(), "loc", "scale"]
    values = np.array([(*a.shapes, a.loc, a.scale) for a in axes], float).T
    return family.name, dict(zip(keys, values, strict=True))


def _mixed(table: Table) -> list[tuple[float, Component]]:
    _only(table, "component")
    parts = []
    for i, part in enumerate(_tables(table, "component", "class.component"), 1):
        with _within(f"component {i}"):
            parts.append((_share(part, "weight"), _component(part)))
    return parts


def _component(table: Table) -> Component:
    family = table.pop("family", None)
    if not isinstance(family, str):
        raise InputError('needs a family, such as family = "norm"')
    parameters = {key: _numbers(key, value) for key, value in table.items()}
    if family != "multivariate_normal":
        return product(family, **parameters)
    _only(parameters, "mean", "cov")
    if "mean" not in parameters:
        raise InputError("multivariate_normal needs the parameter 'mean'")
    check_size(parameters["mean"].size, 1)
    return Gaussian(**parameters)


def _tables(parent: Table, key: str, header: str) -> list[Table]:
    tables = parent.get(key)
    if not (tables and isinstance(tables, list) and all(isinstance(t, dict) for t in tables)):
        raise InputError(f"needs a [[{header}]] table for each {key}")
    return tables


def _share(table: Table, key: str) -> float:
    if key not in table:
        raise InputError(f"needs a {key}; its keys are {', '.join(table) or 'missing'}")
    if type(value := table.pop(key)) not in (int, float):
        raise InputError(f"{key} must be a number, not {value!r}")
    return value


def _numbers(key: str, value: Any) -> Array:
    entries = np.array(value, object)
    if not all(type(entry) in (int, float) for entry in entries.flat):
        raise InputError(f"{key} must be a number, or lists of numbers of one length: {value!r}")
    return entries.astype(float)


def _only(table: Table, *keys: str) -> None:
    if unknown := table.keys() - set(keys):
        raise InputError(f"unknown key {min(unknown)!r}; expected {' or '.join(keys)}")


@contextmanager
def _within(place: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
