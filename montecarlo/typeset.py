"""Numbers to the digits that they are known to, and text that Markdown and LaTeX leave as it is."""

import math
import re
from collections.abc import Sequence

LATEX = {char: "\\" + char for char in "&%$#_{}"} | {
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}",
    "<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}",
    "±": r"$\pm$", "−": "$-$", "≤": r"$\le$", "∞": r"$\infty$", "η": r"$\eta$", "Σ": r"$\Sigma$",
    "ε": r"$\epsilon$", "²": "$^2$", "′": "$'$",
}  # fmt: skip
MOST_PLACES = 8  # beyond, a small number gets an exponent


def places_for(doubt: float, digits: int = 2) -> int:
    """The decimal places that show so many digits of a positive standard error."""
    return digits - 1 - int(f"{doubt:.{digits - 1}e}".partition("e")[2])


def rounded(value: float, places: int) -> float:
    """A value such as 0.125 rounds the same way, whatever a processor made of its last bits."""
    return round(float(f"{value:.11e}"), places) + 0.0 if math.isfinite(value) else value


def fixed(value: float, places: int) -> str:
    if not (value := rounded(value, places)) and places > MOST_PLACES:
        return "0"
    if places > MOST_PLACES and abs(value) < 1e-4:
        shown = max(places + math.floor(math.log10(abs(value))), 0)
        return f"{value:.{shown}e}".replace("-", "−")
    return f"{value:.{max(places, 0)}f}".replace("-", "−")


def with_error(value: float, se: float) -> str:
    """Such as 0.1575 ± 0.0012."""
    if not 1e-13 * abs(value) < se < math.inf:
        return f"{value:.6g}".replace("-", "−")
    return " ± ".join(fixed(each, places_for(se)) for each in (value, se))


def plain(text: str) -> str:
    """For Markdown."""
    text = re.sub(r"([\\`*_\[\]|$~#!])", r"\\\1", " ".join(text.split()).replace("&", "&amp;"))
    return text.replace("<", "&lt;").replace(">", "&gt;")


def latex(text: str) -> str:
    return " ".join(text.split()).translate(str.maketrans(LATEX))


def markdown_table(lines: Sequence[Sequence[str]], aligns: str) -> str:
    """The first line is the header, and `aligns` has an l or an r for each column."""
    head, *body = (" | ".join(map(plain, cells)) for cells in lines)
    rule = " | ".join("--:" if side == "r" else "---" for side in aligns)
    return "".join(f"| {line} |\n" for line in (head, rule, *body))


def latex_table(lines: Sequence[Sequence[str]], aligns: str, title: str = "") -> str:
    head, *body = (" & ".join(map(latex, cells)) + r" \\" for cells in lines)
    above = [rf"\multicolumn{{{len(aligns)}}}{{l}}{{{latex(title)}}} \\"] if title else []
    rows = [rf"\begin{{tabular}}{{{aligns}}}", *above, r"\hline", head, r"\hline", *body]
    return "\n".join([*rows, r"\hline", r"\end{tabular}", ""])
