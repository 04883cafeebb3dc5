"""Classification problems: built in, read from a file, or made in Python."""

import inspect
from functools import lru_cache
from pathlib import Path

from theory.basics import InputError
from theory.problems.builtin import BUILT_IN
from theory.problems.files import read_problem
from theory.problems.problem import Problem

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


@lru_cache(maxsize=256)
def _built_in(source: str) -> Problem:
    name, _, listed = source.partition(":")
    defaults = {key: p.default for key, p in inspect.signature(BUILT_IN[name]).parameters.items()}
    given: dict[str, object] = {}
    for setting in filter(str.strip, listed.split(",")):
        key, _, text = map(str.strip, setting.partition("="))
        if key not in defaults or key in given:
            known = ", ".join(defaults) or "no parameters"
            raise InputError(f"{source}: unknown or repeated key {key!r}; {name} takes {known}")
        kind = type(defaults[key])
        try:
            given[key] = tuple(map(float, text.split("/"))) if kind is tuple else kind(text)
        except ValueError:
            wanted = {int: "a whole number", float: "a number", tuple: "numbers parted by /"}[kind]
            raise InputError(f"{source}: {key} must be {wanted}, not {text!r}") from None
    try:
        return Problem(source, BUILT_IN[name](**given).law)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
