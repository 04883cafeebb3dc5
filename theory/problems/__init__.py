"""Classification problems: built in, read from a file, or made in Python."""

import inspect
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from theory.basics import InputError
from theory.problems.builtin import BUILT_IN
from theory.problems.files import read_problem
from theory.problems.problem import Problem
from theory.settings import check_keys, parsed, written

__all__ = ["BUILT_IN", "Problem", "load_problem"]
OF_ANY: dict[str, Any] = {"label_noise": 0.0, "loss": ()}  # parameters that every problem takes


def load_problem(source: Problem | Path | str) -> Problem:
    """A problem from a file, or from a built-in name such as `gaussians:d=8,shift=2`."""
    if isinstance(source, Problem):
        return source
    if isinstance(source, str) and source.partition(":")[0] in BUILT_IN:
        return _built_in(source)
    path = Path(source).expanduser()
    if not path.suffix and not path.exists():
        raise InputError(f"unknown problem {str(source)!r}: not a file, nor {', '.join(BUILT_IN)}")
    return read_problem(path)


def parameters_of(name: str) -> dict[str, Any]:
    """A built-in problem's, with their defaults."""
    return {key: p.default for key, p in inspect.signature(BUILT_IN[name]).parameters.items()}


def takes(source: Problem | Path | str, key: str) -> bool:
    name = str(source).partition(":")[0]
    return key in OF_ANY or (
        isinstance(source, str) and name in BUILT_IN and key in parameters_of(name)
    )


def varied(source: Problem | Path | str, values: dict[str, Any]) -> Problem:
    """The problem, with these values of parameters that it `takes`."""
    texts = {key: "/".join(map(str, np.ravel(value))) for key, value in values.items()}
    name, _, listed = str(source).partition(":")
    if texts and isinstance(source, str) and name in BUILT_IN:
        return _built_in(f"{name}:{written(parsed(listed) | texts)}")
    problem = load_problem(source)
    return _with(problem, f"{problem.name}:{written(texts)}", texts) if texts else problem


@lru_cache(maxsize=256)
def _built_in(source: str) -> Problem:
    name, _, listed = source.partition(":")
    try:
        check_keys(name, texts := parsed(listed), (defaults := parameters_of(name)) | OF_ANY)
        own = {key: _like(defaults[key], key, texts.pop(key)) for key in defaults if key in texts}
        return _with(BUILT_IN[name](**own), source, texts)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None


def _with(problem: Problem, name: str, texts: dict[str, str]) -> Problem:
    values = {key: _like(OF_ANY[key], key, text) for key, text in texts.items()}
    if len(values.get("loss", ())) == problem.classes**2:  # row after row
        values["loss"] = np.reshape(values["loss"], (problem.classes, -1))
    return problem.but(name=name, **values)


def _like(default: Any, key: str, text: str) -> Any:
    kind = type(default)
    try:
        if kind is not tuple:
            return kind(text.removesuffix(".0"))
        return tuple(map(float, text.split("/")))
    except ValueError:
        wanted = {int: "a whole number", float: "a number", tuple: "numbers parted by /"}[kind]
        raise InputError(f"{key} must be {wanted}, not {text!r}") from None
