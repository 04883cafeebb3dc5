"""Classification problems: built in, read from a file, or made in Python."""

import inspect
from functools import lru_cache
from pathlib import Path
from typing import Any

from theory.basics import InputError
from theory.problems.builtin import BUILT_IN
from theory.problems.files import read_problem
from theory.problems.problem import Problem
from theory.settings import check_keys, parsed

__all__ = ["BUILT_IN", "Problem", "load_problem"]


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


@lru_cache(maxsize=256)
def _built_in(source: str) -> Problem:
    name, _, listed = source.partition(":")
    try:
        check_keys(name, texts := parsed(listed), defaults := parameters_of(name))
        values = {key: _like(defaults[key], key, text) for key, text in texts.items()}
        return Problem(source, BUILT_IN[name](**values).law)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None


def _like(default: Any, key: str, text: str) -> Any:
    kind = type(default)
    try:
        return tuple(map(float, text.split("/"))) if kind is tuple else kind(text)
    except ValueError:
        wanted = {int: "a whole number", float: "a number", tuple: "numbers parted by /"}[kind]
        raise InputError(f"{key} must be {wanted}, not {text!r}") from None
