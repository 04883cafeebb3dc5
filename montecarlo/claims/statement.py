"""A claim: a theorem in its docstring, and an experiment that yields the evidence."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace

from montecarlo.claims.evidence import Evidence
from montecarlo.claims.lab import Lab
from montecarlo.language import catalogue, current, lessons


@dataclass(frozen=True)
class Claim:
    name: str
    experiment: Callable[[Lab], Evidence]
    expected: str
    general: bool  # whether it can be checked on a user's problem
    keeps: str = ""  # `label_noise` or `loss`, if a built-in claim takes it from that problem
    source: str = ""  # such as FILE.py:NAME, if it was loaded by name

    @property
    def paragraphs(self) -> list[str]:
        """The statement, its assumptions and the experiment, as Markdown in this language."""
        translated = self._is_ours and catalogue(current.get())["claims"].get(self.name)
        text = translated or inspect.getdoc(self.experiment) or ""
        return [" ".join(paragraph.split()) for paragraph in text.strip().split("\n\n", 2)]

    @property
    def title(self) -> str:
        return self._lesson.get("title") or self.name.replace("-", " ").capitalize()

    @property
    def why(self) -> str:
        """Why it is true, or for a myth false, as Markdown."""
        return " ".join(self._lesson.get("why", "").split())

    @property
    def _is_ours(self) -> bool:
        return self.experiment.__module__.startswith("montecarlo.")

    @property
    def _lesson(self) -> dict[str, str]:
        return lessons(current.get())["claims"].get(self.name, {}) if self._is_ours else {}


def claim(
    experiment: Callable[[Lab], Evidence], *, expected: str = "holds", general: bool = True
) -> Claim:
    """Make a claim of a generator of checks. It is named after the function."""
    return Claim(experiment.__name__.replace("_", "-"), experiment, expected, general)


def keeping(part: str) -> Callable[[Callable[[Lab], Evidence]], Claim]:
    """A claim about a problem's `label_noise` or its `loss`, which the others leave aside."""
    return lambda experiment: replace(claim(experiment), keeps=part)


def example(experiment: Callable[[Lab], Evidence]) -> Claim:
    """A claim that is tied to its own example."""
    return claim(experiment, general=False)


def myth(experiment: Callable[[Lab], Evidence]) -> Claim:
    """A plausible statement that is false."""
    return claim(experiment, expected="refuted", general=False)
