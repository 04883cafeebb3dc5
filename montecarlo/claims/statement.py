"""A claim: a theorem in its docstring, and an experiment that yields the evidence."""

import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from montecarlo.claims.verdicts import Check
from montecarlo.language import catalogue, current

if TYPE_CHECKING:
    from montecarlo.claims.lab import Lab


class Note(NamedTuple):
    """A sentence filled from the results. A headline also opens the report."""

    text: str
    headline: bool = False


class Figure(NamedTuple):
    name: str
    caption: str
    draw: Callable[..., object]  # is given the axes of each panel
    panels: int = 1
    columns: int = 2


class Skip(Exception):
    """The claim does not apply to this problem; the message says why."""


# A figure that needs simulations of its own is given as a function, and made only if it is wanted.
Evidence = Iterator[Check | Note | Figure | Callable[[], Figure]]


@dataclass(frozen=True)
class Claim:
    name: str
    experiment: Callable[["Lab"], Evidence]
    expected: str
    general: bool  # whether it can be checked on a user's problem
    source: str = ""  # such as FILE.py:NAME, if it was loaded by name

    @property
    def paragraphs(self) -> list[str]:
        """The statement, its assumptions and the experiment, as Markdown in this language."""
        text = catalogue(current.get())["claims"].get(self.name) or inspect.getdoc(self.experiment)
        return [" ".join(paragraph.split()) for paragraph in (text or "").strip().split("\n\n", 2)]


def claim(
    experiment: Callable[["Lab"], Evidence], *, expected: str = "holds", general: bool = True
) -> Claim:
    """Make a claim of a generator of checks. It is named after the function."""
    return Claim(experiment.__name__.replace("_", "-"), experiment, expected, general)


def example(experiment: Callable[["Lab"], Evidence]) -> Claim:
    """A claim that is tied to its own example."""
    return claim(experiment, general=False)


def myth(experiment: Callable[["Lab"], Evidence]) -> Claim:
    """A plausible statement that is false."""
    return claim(experiment, expected="refuted", general=False)
