"""What an experiment yields besides its checks, and how it declines a problem."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from montecarlo.claims.verdicts import Check


class Note(NamedTuple):
    """A sentence filled from the results. A headline also opens the report."""

    text: str
    headline: bool = False


class Figure(NamedTuple):
    name: str
    caption: str
    draw: Callable[..., object]  # is given the axes of each panel
    panels: int = 1


class Skip(Exception):
    """The claim does not apply to this problem; the message says why."""


# A figure that needs simulations of its own is given as a function, and made only if it is wanted.
Evidence = Iterator[Check | Note | Figure | Callable[[], Figure]]
