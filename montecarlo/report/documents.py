"""The report's text. The Markdown is written once, and the page is rendered from it."""

import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2

from montecarlo import typeset
from montecarlo.brackets.result import Bracket
from montecarlo.claims import CLAIMS, SECTIONS, Outcome, Verification
from montecarlo.claims.verdicts import ALPHA, WORST_FIRST
from montecarlo.language import current, lessons, tr
from montecarlo.plotting.marks import class_name
from montecarlo.report import checks, markup
from montecarlo.sweeps.homework import limits_by_name
from theory import Problem
from theory.distributions import Mixture, Product
from theory.integration import Effort

LIBRARIES = ("bayesgap", "numpy", "scipy", "numba", "matplotlib")
BRIEFLY = Effort(accuracy=1e-4, most_batches=16)


def of_claims(run: Verification, folder: Path) -> str:
    judged = [outcome for outcome in run.outcomes if outcome.verdict != "skipped"]
    skipped, sections = defaultdict(list), defaultdict(list)
    for outcome in run.outcomes:
        if outcome.verdict == "skipped":
            skipped[outcome.reason].append(outcome.claim.name)
    for title, claims in SECTIONS.items():
        sections[title] = [outcome for outcome in judged if outcome.claim in claims]
    sections["Your own claims"] = [each for each in judged if each.claim not in CLAIMS.values()]
    taught = lessons(current.get())
    return _render(
        "report.md.jinja",
        run=run,
        judged=judged,
        skipped=skipped,
        sections={title: outcomes for title, outcomes in sections.items() if outcomes},
        taught=taught,
        terms=lambda: {term["name"].lower(): key for key, term in taught["terms"].items()},
        as_expected=sum(outcome.verdict == outcome.claim.expected for outcome in judged),
        findings=[note.text for outcome in judged for note in outcome.notes if note.headline],
        classes=_classes(run.problem) if run.problem else [],
        quantities=_quantities(run.problem) if run.problem else [],
        result=lambda outcome: checks.result(outcome, run.comparisons),
        table=lambda outcome: checks.table(outcome.checks, run.comparisons),
        command=lambda outcome: _command(run, outcome, folder),
        anchor=_anchor,
        file_of=counterexample_file,
        confidence=f"{1 - ALPHA:.0%}",
    )


def of_bracket(found: Bracket) -> str:
    return _render("bracket.md.jinja", found=found)


def page(text: str, folder: Path) -> str:
    body = markup.as_html(text, folder)
    for verdict in (*WORST_FIRST, "skipped"):
        body = body.replace(
            f"<strong>{tr(verdict)}</strong>", f'<strong class="{verdict}">{tr(verdict)}</strong>'
        )
    title = text.partition("\n")[0].removeprefix("# ")
    return _render("report.html.jinja", title=title, body=body, language=current.get())


def verdicts_in_latex(run: Verification) -> str:
    lines = [(o.claim.name, tr(o.verdict), tr(o.claim.expected)) for o in run.outcomes]
    head = tr("Claim"), tr("Verdict"), tr("Expected")
    return typeset.latex_table([head, *lines], "lll", run.problem.name if run.problem else "")


def _classes(problem: Problem) -> list[tuple[str, str, str]]:
    """Each one's name, prior and distribution."""
    law, rows = problem.law, []
    shares = law.priors if isinstance(law, Mixture) else problem.expect(lambda eta: eta).value
    for label, prior in enumerate(shares):
        kinds = Counter([tr("a sampler")])
        if isinstance(law, Mixture):
            parts = zip(law.components, law.labels, strict=True)
            kinds = Counter(_kind(part) for part, own in parts if own == label)
        named = ", ".join(f"{count} × " * (count > 1) + kind for kind, count in kinds.items())
        rows.append((class_name(label) or str(label + 1), f"{prior:.3g}", named))
    return rows


def _kind(part: Any) -> str:
    if not isinstance(part, Product):
        return type(part).__name__
    return " × ".join(dict.fromkeys(getattr(axis.family, "name", "") or "f" for axis in part.axes))


def _quantities(problem: Problem) -> Iterator[tuple[str, str, str]]:
    """Each one's name, its value to five digits or as many as are known, and its formula."""
    for name, formula, (value, accuracy) in limits_by_name(problem.with_effort(BRIEFLY)):
        places = typeset.places_for(max(accuracy, value / 1e4, 1e-12), 1)
        yield name, typeset.fixed(value, places), formula


def _anchor(name: str) -> str:
    return re.sub(r"[^\w-]", "", name) or "claim"


def counterexample_file(outcome: Outcome) -> str:
    return _anchor(outcome.claim.name) + "-counterexample.toml"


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
    templates.filters |= {"plain": typeset.plain, "prose": markup.prose, "linked": markup.linked}
    versions = ", ".join(f"{name} {version(name)}" for name in LIBRARIES)
    return templates.get_template(template).render(tr=tr, versions=versions, **values)
