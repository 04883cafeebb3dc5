"""The report's text. The Markdown is written once, and the page is rendered from it."""

import platform
import re
import shlex
from collections import Counter
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from montecarlo.claims import CLAIMS, SECTIONS, Outcome, Verification
from montecarlo.claims.verdicts import ALPHA, Check
from montecarlo.language import current, tr
from montecarlo.report import markup
from montecarlo.sweeps.rows import Row

LIBRARIES = ("bayesgap", "numpy", "scipy", "numba", "matplotlib")
LATEX = {char: "\\" + char for char in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
}


def markdown(run: Verification, folder: Path) -> str:
    sections: dict[str, list[Outcome]] = {title: [] for title in (*SECTIONS, "Your own claims")}
    for outcome in run.outcomes:
        title = next(
            (t for t, claims in SECTIONS.items() if outcome.claim in claims), "Your own claims"
        )
        sections[title].append(outcome)
    versions = [f"{name} {version(name)}" for name in LIBRARIES]
    return _render(
        "report.md.jinja",
        run=run,
        sections={tr(title): outcomes for title, outcomes in sections.items() if outcomes},
        counts=Counter(outcome.verdict for outcome in run.outcomes),
        as_expected=sum(outcome.verdict == outcome.claim.expected for outcome in run.outcomes),
        findings=[note.text for outcome in run.outcomes for note in outcome.notes if note.headline],
        numbers=lambda check: _numbers(check, run.comparisons),
        command=lambda outcome: _command(run, outcome, folder),
        file_of=counterexample_file,
        confidence=f"{1 - ALPHA:.0%}",
        versions=", ".join([*versions, f"Python {platform.python_version()}"]),
    )


def page(text: str, folder: Path) -> str:
    body = markup.as_html(text, folder)
    for verdict in ("holds", "refuted", "not-converged", "inconclusive", "skipped"):
        body = body.replace(
            f"<strong>{tr(verdict)}</strong>", f'<strong class="{verdict}">{tr(verdict)}</strong>'
        )
    return _render("report.html.jinja", body=body, language=current.get())


def latex_table(run: Verification) -> str:
    def line(*cells: str) -> str:
        return " & ".join(" ".join(cell.split()).translate(str.maketrans(LATEX)) for cell in cells)

    rows = [line(o.claim.name, tr(o.verdict), tr(o.claim.expected)) for o in run.outcomes]
    title = [rf"\multicolumn{{3}}{{l}}{{{line(run.problem.name)}}} \\"] if run.problem else []
    head = line(tr("Claim"), tr("Verdict"), tr("Expected")) + r" \\ \hline"
    body = [*title, head, *(row + r" \\" for row in rows)]
    return "\n".join([r"\begin{tabular}{lll}", r"\hline", *body, r"\hline", r"\end{tabular}", ""])


def check_rows(run: Verification) -> list[Row]:
    rows = []
    for outcome in run.outcomes:
        for check in outcome.checks:
            low, high = check.interval(run.comparisons)
            rows.append(
                {
                    "claim": outcome.claim.name,
                    "check": check.reading.label,
                    "measured": check.reading.estimate.value,
                    "se": check.excess.se,
                    "low": check.stated.value + low,
                    "high": check.stated.value + high,
                    "relation": {"=": "equals", "≤": "at most", "≥": "at least"}[check.relation],
                    "stated": check.stated.value,
                    "bias": check.bias(run.comparisons),
                    "tolerance": check.tolerance,
                    "verdict": check.verdict(run.comparisons),
                }
            )
    return rows


def _numbers(check: Check, comparisons: int) -> dict[str, str]:
    """A check's figures, to two more places than its tolerance needs."""
    (low, high), bias = check.interval(comparisons), check.bias(comparisons)
    places = min(max(2 - int(np.floor(np.log10(check.tolerance or 1e-9))), 2), 6)

    def shown(value: float) -> str:
        text = f"{value:.3e}" if abs(value) < 1e-3 else f"{value:.{places}f}"
        text = f"{value:.0f}" if value % 1 == 0 else text
        return text.replace("-", "−")

    half = f" ± {(high - low) / 2:.2g}".replace("-", "−") if high > low else ""
    return {
        "measured": shown(check.reading.estimate.value) + half,
        "stated": f"{check.relation} {shown(check.stated.value)}"
        + (f" ({check.name})" if check.name else ""),
        "bias": tr("unknown") if bias == np.inf else f"{bias:.2g}".replace("-", "−"),
        "tolerance": f"{check.tolerance:.2g}".replace("-", "−"),
        "verdict": tr(check.verdict(comparisons)),
    }


def counterexample_file(outcome: Outcome) -> str:
    return re.sub(r"[^\w-]", "", outcome.claim.name) + "-counterexample.toml"


def _command(run: Verification, outcome: Outcome, folder: Path) -> str:
    """What repeats a claim: a command line, or Python if only Python can name its parts."""
    each = outcome.claim
    named = each.source or (each.name if each in CLAIMS.values() else "")
    source = str(folder / counterexample_file(outcome)) if outcome.counterexample else run.source
    search = run.search and not outcome.counterexample
    if named and (source or not run.problem):
        words = ["bayesgap", "verify", named, "--seed", str(run.seed)]
        words += ["--problem", source] if source else []
        words += ["--search"] if search else []
        words += ["--lang", run.language] if run.language != "en" else []
        return shlex.join(words).replace("\n", "\n    ")
    arguments = [repr(named) if named else each.experiment.__name__]
    arguments += [repr(source) if source else "problem"] if source or run.problem else []
    arguments += [f"seed={run.seed}", *(["search=True"] if search else [])]
    return f"montecarlo.verify({', '.join(arguments)})"


def _render(template: str, **values: Any) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, ""),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters |= {"plain": markup.plain, "prose": markup.prose}
    return templates.get_template(template).render(tr=tr, **values)
