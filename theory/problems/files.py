"""Problem files: TOML that is only ever read as data."""

import re
import reprlib
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from theory.basics import Array, InputError
from theory.distributions import Atoms, Axis, Component, Gaussian, Trapezoid, axis, ball, density
from theory.distributions.components import check_size
from theory.distributions.families import family_name, multivariate_t, parameters_of, product
from theory.problems.problem import Problem
from theory.text import decoded

Table = dict[str, Any]

LARGEST_FILE = 2**27  # bytes: a few full covariances in 1,000 dimensions
MULTIVARIATE: dict[str, tuple[Any, tuple[str, ...]]] = {
    "multivariate_normal": (Gaussian, ("mean", "cov")),
    "multivariate_t": (multivariate_t, ("loc", "shape", "df")),
    "ball": (ball, ("center", "radius")),
}
# What people type that TOML forbids, by the look of the line, and what to type in its place.
ADVICE = {
    r"[“”‘’＝［］，：\xa0\u3000]": "use plain quotes, spaces and punctuation",
    r"=.*\d\s*(/|%)": 'put a fraction or a percentage in quotes, as "1/3" or "30%"',
    r"=\s*-?\d+,\d": "write a decimal point, as 0.5, or a list in brackets, as [0, 5]",
    r"(?<!\d)\.\d|\d\.(?!\d)": "write a digit on each side of the point, as 0.5 or 2.0",
    r"=.*−": "write a minus as a plain hyphen",
    r"=\s*(c?\(|\[.*\d\s+-?\d)": "write a list in brackets with commas, as [0, 1]",
    r"=\s*[A-Za-z]": 'put a word in quotes, as "norm"',
    r"^\s*\[\w[\w.]*\]": "start each class with [[class]], in double brackets",
    r"^\s*\w+\s*:": "write key = value",
}


def read_problem(path: Path) -> Problem:
    with _within(str(path)):
        document = _lowered(_document(path))
        _only(document, "class", "label_noise", "loss")
        priors, classes = [], []
        for i, table in enumerate(_tables(document, "class", "class"), 1):
            with _within(f"class {i}"):
                priors.append(_share(table := _lowered(table), "prior"))
                classes.append(_mixed(table) if "component" in table else _component(table))
        noise = _number("label_noise", document.get("label_noise", 0))
        loss = _numbers("loss", document["loss"]) if "loss" in document else None
        return Problem.from_distributions(classes, priors, path.stem, label_noise=noise, loss=loss)


def _document(path: Path) -> Table:
    try:
        with path.open("rb") as file:
            data = file.read(LARGEST_FILE + 1)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}") from None
    if len(data) > LARGEST_FILE:
        raise InputError(f"is larger than {LARGEST_FILE >> 20} MB")
    lines = re.split(r"\r*\n|\r", decoded(data)[0])
    try:
        return tomllib.loads("\n".join([*lines, ""]))
    except RecursionError:
        raise InputError("has lists that are nested too deeply") from None
    except ValueError as error:
        place = re.search(r"at line (\d+)", str(error))
        line = lines[min(int(place[1]), len(lines)) - 1][:200].partition("#")[0] if place else ""
        advice = next((f"; {a}" for look, a in ADVICE.items() if re.search(look, line)), "")
        raise InputError(f"is not valid TOML: {error}{advice}") from None


def _lowered(table: Table) -> Table:
    lowered = {key.strip().lower(): value for key, value in table.items()}
    if len(lowered) < len(table):
        raise InputError(f"spells one key in two ways, among {', '.join(map(repr, table))}")
    return lowered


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
    if all(isinstance(a, Trapezoid) for a in axes) and len({a.family.name for a in axes}) > 1:
        shapes = [(a.shapes[0], a.shapes[-1]) if a.shapes else (0, 1) for a in axes]
        axes = [axis("trapezoid", *s, a.loc, a.scale) for s, a in zip(shapes, axes, strict=True)]
    if len({a.family.name for a in axes}) > 1:
        raise InputError("a problem file gives all coordinates of a component one family")
    family = axes[0].family
    values = np.array([(*a.shapes, a.loc, a.scale) for a in axes], float).T
    return family.name, dict(zip(parameters_of(family), values, strict=True))


def _mixed(table: Table) -> list[tuple[float, Component]]:
    _only(table, "component")
    parts = []
    for i, part in enumerate(_tables(table, "component", "class.component"), 1):
        with _within(f"component {i}"):
            parts.append((_share(part := _lowered(part), "weight"), _component(part)))
    return parts


def _component(table: Table) -> Component:
    if misplaced := table.keys() & {"label_noise", "loss"}:
        raise InputError(f"put {min(misplaced)} at the top of the file, above every [[class]]")
    family, formula = table.pop("family", None), table.pop("density", None)
    parameters: Table = {key: _numbers(key, value) for key, value in table.items()}
    if formula is not None and family is None:
        _only(parameters, "support")
        return density(str(formula), **parameters)
    if "values" in parameters and family is None:
        _only(parameters, "values", "probabilities")
        return Atoms(**parameters)
    if not isinstance(family, str) or formula is not None:
        raise InputError('needs one of a family, such as family = "norm", a density or values')
    name = family_name(family)
    name = "multivariate_normal" if name == "norm" and "cov" in parameters else name
    if name not in MULTIVARIATE:
        return product(name, **parameters)
    make, keys = MULTIVARIATE[name]
    parameters = {"center" if key == "centre" else key: v for key, v in parameters.items()}
    _only(parameters, *keys)
    if keys[0] not in parameters:
        raise InputError(f"{name} needs the parameter {keys[0]!r}")
    check_size(parameters[keys[0]].size, 1)
    return make(**parameters)


def _tables(parent: Table, key: str, header: str) -> list[Table]:
    tables = parent.get(key)
    if not (tables and isinstance(tables, list) and all(isinstance(t, dict) for t in tables)):
        raise InputError(f"needs a [[{header}]] table for each {key}")
    return tables


def _share(table: Table, key: str) -> float:
    if key not in table:
        raise InputError(f"needs a {key}; its keys are {list(table)}")
    return _number(key, table.pop(key))


def _numbers(key: str, value: Any) -> Array:
    rows = value if isinstance(value, list) else [value]
    if len({len(row) if isinstance(row, list) else None for row in rows}) > 1:
        raise InputError(f"{key} must be a number, or lists of numbers of one length")
    numbers = [
        [_number(key, entry) for entry in row] if isinstance(row, list) else _number(key, row)
        for row in rows
    ]
    return np.array(numbers if isinstance(value, list) else numbers[0])


def _number(key: str, value: Any) -> float:
    """A number, or one in quotes, which may be a fraction or a percentage."""
    try:
        if type(value) in (int, float):
            return float(value)
        top, _, bottom = re.sub(r"%\s*$", "/100", value).replace("−", "-").partition("/")
        return float(top) / float(bottom or 1)
    except TypeError, ValueError, ArithmeticError:
        shown = reprlib.repr(value)
        raise InputError(f'{key} must be a number, as 0.5, "1/3" or "30%", not {shown}') from None


def _only(table: Table, *keys: str) -> None:
    if unknown := table.keys() - set(keys):
        raise InputError(f"unknown key {min(unknown)!r}; expected {' or '.join(keys)}")


@contextmanager
def _within(place: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
