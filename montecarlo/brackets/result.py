"""A bracket, and what it says in plain words."""

import html
import math
from dataclasses import dataclass, field
from typing import Any

from montecarlo.brackets.bounds import Rate


@dataclass(frozen=True, repr=False)
class Bracket:
    """Bounds on a table's Bayes error, which hold together with 95% confidence."""

    n: int
    features: int
    classes: int
    lower: float
    upper: float
    estimate: float | None  # None where it is withheld
    still_learning: bool
    signal: bool  # whether the features did better than the classes' shares alone
    chance: float  # the error of always saying the commonest class
    curve: dict[int, Rate]  # the pilot's held-out error, by the rows that it was trained on
    nn: Rate
    cover_hart: tuple[float, float]
    columns: list[tuple[str, str]]  # what was done with each
    notes: list[str] = field(default_factory=list)
    grouped: bool = False
    rule: str = ""
    rule_error: Rate | None = None
    outdone: bool = False  # the pilot, by the rule
    seed: int = 0

    @property
    def error(self) -> Rate:
        return self.curve[max(self.curve)]

    @property
    def most_gain(self) -> float | None:
        """The most that any better model, or more data, could gain on the rule."""
        return None if self.rule_error is None else self.rule_error.high - self.lower

    def row(self) -> dict[str, Any]:
        names = "n", "features", "classes", "lower", "upper", "estimate"
        row = {name: getattr(self, name) for name in names}
        row["estimate_se"] = None if self.estimate is None else self.error.se
        row |= {"still_learning": self.still_learning, "signal": self.signal, "chance": self.chance}
        rates = {"error": self.error, "nn_error": self.nn, "rule_error": self.rule_error}
        for name, rate in rates.items():
            ends = ("", "_se", "_low", "_high")
            row |= {name + end: value for end, value in zip(ends, rate or (), strict=bool(rate))}
        row |= dict(zip(("cover_hart_lower", "cover_hart_upper"), self.cover_hart, strict=True))
        return row | ({"rule": self.rule, "most_gain": self.most_gain} if self.rule else {})

    def sentences(self) -> list[str]:
        units = "groups" if self.grouped else "rows"
        said = [
            f"{self.n:,} rows, {self.features} features and {self.classes} classes."
            " With 95% confidence:",
            f"The least possible error is at most {self._shown(self.upper, math.ceil)}."
            f" This needs only independent {units}.",
            self._lower_end(),
        ]
        if self.estimate is not None:
            said.append(f"It is about {self._with_error(self.estimate, self.error.se)}.")
        elif self.still_learning:
            said.append("The learning curve is still falling, so no point estimate is given.")
        if self.rule_error and self.most_gain is not None:
            said.append(
                f"{self.rule} errs {self._with_error(*self.rule_error[:2])} on the same folds. Any"
                " better model, or more data, could gain at most"
                f" {self._shown(self.most_gain, math.ceil)[:-1]} points"
                + (", on the same condition." if self.lower else ".")
            )
        return said

    def _lower_end(self) -> str:
        if self.lower:
            return (
                f"It is at least {self._shown(self.lower, math.floor)}, if the data have no"
                " structure finer than they resolve."
            )
        if self.outdone:
            return "The lower end is 0: your rule finds structure that our models miss."
        if not self.signal:
            return (
                f"No signal was found at this N: always saying the commonest class errs"
                f" {self._shown(self.chance)}. More rows may show one, so the lower end is 0."
            )
        return "It is at least 0: the data support no more than that."

    def _with_error(self, rate: float, se: float) -> str:
        return f"{self._shown(rate)} (standard error {self._shown(se)})"

    def _shown(self, rate: float, rounding: Any = round) -> str:
        """To a tenth of the interval's half-width or so. The ends are rounded outwards."""
        places = max(1, -math.floor(math.log10(100 * (self.error.high - self.error.value) or 1)))
        return f"{rounding(rate * 10 ** (places + 2)) / 10**places:.{places}f}%"

    def __repr__(self) -> str:
        return "\n".join(self.sentences())

    def _repr_html_(self) -> str:
        first, *rest = map(html.escape, [*self.sentences(), *self.notes])
        return f"<p>{first}</p><ul>{''.join(f'<li>{each}</li>' for each in rest)}</ul>"
