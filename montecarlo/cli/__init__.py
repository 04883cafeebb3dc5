"""The `bayesgap` command. What a subcommand needs is loaded only when it runs."""

import io
import os
import sys
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from montecarlo.cli.drawing import (
    FontSize,
    Kind,
    Language,
    Size,
    Style,
    Title,
    save_drawing,
    taken_by,
)
from montecarlo.cli.flags import add_flags, grid_of, lists
from montecarlo.cli.output import Format, messages, progress_bar, remark, show
lazy import montecarlo
lazy from montecarlo import brackets
lazy from montecarlo import claims as catalogue
lazy from montecarlo.cli.listing import listing
lazy from montecarlo.plotting import results
lazy from montecarlo.report import check_ready, write_report
lazy from montecarlo.report.documents import counterexample_file
lazy from montecarlo.sweeps import SweepFailed, read_rows, sweep_rows
lazy from montecarlo.sweeps.exact import theory_rows
lazy from montecarlo.sweeps.studies import best_k, slopes
lazy from montecarlo.sweeps.tradeoff import best_reject_rule
lazy from theory import load_problem
lazy from theory.basics import InputError

app = typer.Typer(
    help="Check the theorems of nearest-neighbour classification by simulation.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

PROBLEM = "A problem file, or a built-in name such as gaussians:d=8,shift=2."
Problems = Annotated[
    list[str], Option("--problem", metavar="P", help=f"{PROBLEM} May be repeated.")
]
RULE = Option("--rule", metavar="R", help="A rule; `bayesgap list` shows them. May be repeated.")
Grid = Annotated[
    list[str] | None,
    Option(metavar="NAME=LIST", help="A parameter of the problem or rule. May be repeated."),
]
Seed = Annotated[int, Option(help="The same seed gives the same numbers.")]
Jobs = Annotated[int | None, Option(help="Threads. [default: one for each core]")]
Formatted = Annotated[Format, Option("--format", help="How results are printed.")]


@app.command()
def verify(
    claims: Annotated[
        list[str] | None,
        Argument(
            metavar="[CLAIM]...", help="Built-in names, or your own as FILE.py:NAME. [default: all]"
        ),
    ] = None,
    problem: Annotated[str | None, Option(metavar="P", help=PROBLEM)] = None,
    search: Annotated[
        bool, Option("--search", help="Look for a counterexample, and save it as a problem file.")
    ] = False,
    out: Annotated[Path, Option(metavar="DIR", help="The report's folder.")] = Path(
        "bayesgap-report"
    ),
    lang: Language = "en",
    seed: Seed = 0,
    jobs: Jobs = None,
    form: Formatted = Format.table,
) -> None:
    """Judge the claims, and write a report."""
    with redirect_stdout(sys.stderr):  # a user's claim may print
        chosen = [catalogue.find_claim(name) for name in claims or []]
        if problem is not None:
            load_problem(problem)  # so that a bad one leaves no empty folder behind
        check_ready(out, lang)
        options: dict[str, Any] = {"search": search, "seed": seed, "jobs": jobs, "language": lang}
        try:
            with progress_bar(narrate=True) as advance:
                run = catalogue.verify(chosen, problem, progress=advance, **options)
        except catalogue.Interrupted as interrupted:
            run = interrupted.run
            print(f"Interrupted, with {len(run.outcomes)} claims finished.", file=sys.stderr)
    if any(outcome.verdict != "skipped" for outcome in run.outcomes) or not run.unfinished:
        show(run.rows(), form)
        print(f"The report is {write_report(run, out)}", file=sys.stderr)
    for outcome in (outcome for outcome in run.outcomes if outcome.counterexample):
        print(f"The counterexample is {out / counterexample_file(outcome)}", file=sys.stderr)
    raise typer.Exit(130 if run.unfinished else any(each.surprising for each in run.outcomes))


@app.command()
def theory(
    problem: Problems,
    rule: Annotated[list[str] | None, RULE] = None,
    grid: Grid = None,
    n: Annotated[
        str | None, Option(metavar="LIST", help="Sample sizes. [default: the limit]")
    ] = None,
    form: Formatted = Format.table,
    **flags: str | None,
) -> None:
    """Print exact limits, bounds and finite-N errors; with no rule, what homework asks for."""
    options = lists(n=n, **flags)
    show(theory_rows(problem, rule or None, grid=grid_of(grid), **options), form)


@app.command()
def sweep(
    problem: Problems,
    rule: Annotated[list[str], RULE],
    n: Annotated[
        str, Option(metavar="LIST", help="Sample sizes, as 100,500 or by decades 1e2..1e9.")
    ],
    grid: Grid = None,
    engine: Annotated[
        str, Option(metavar="auto|direct|local", help="auto takes the cheaper.")
    ] = "auto",
    se: Annotated[
        str | None,
        Option(
            metavar="E",
            help="The standard error to reach, or a share of the excess, as 5%. [default: 1e-3]",
        ),
    ] = None,
    repeats: Annotated[float | None, Option(metavar="R", help="Or else: training samples,")] = None,
    queries: Annotated[float | None, Option(metavar="Q", help="and queries on each.")] = None,
    versus: Annotated[
        str | None, Option(metavar="R", help="A rule to pair with, as knn:k=5.")
    ] = None,
    fixed_counts: Annotated[bool, Option("--fixed-counts", help="Fix each class's count.")] = False,
    seed: Seed = 0,
    jobs: Jobs = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on a Dask cluster.")
    ] = None,
    out: Annotated[Path | None, Option(metavar="FILE.csv", help="Save, or carry on, here.")] = None,
    form: Formatted = Format.table,
    **flags: str | None,
) -> None:
    """Simulate rules over a grid of N, k, M and more."""
    options: dict[str, Any] = lists(n=n, **flags)
    options |= {"se": se, "repeats": repeats, "queries": queries, "seed": seed, "jobs": jobs}
    options |= {"engine": engine, "versus": versus, "fixed_counts": fixed_counts}
    options |= {"grid": grid_of(grid)}
    try:
        with progress_bar() as advance, redirect_stdout(sys.stderr):  # a user's rule may print
            rows = sweep_rows(
                problem, rule, scheduler=scheduler, out=out, progress=advance, **options
            )
    except SweepFailed as failure:
        if failure.rows:
            show(failure.rows, form)
        raise
    show(rows, form)
    remark("The best k:", best_k(rows))
    remark("Slopes against N, on log axes:", slopes(rows))


@app.command()
def choose(
    problem: Annotated[str, Option(metavar="P", help=PROBLEM)],
    error: Annotated[
        float | None, Option(help="Meet this error rate with the fewest rejects,")
    ] = None,
    cost: Annotated[
        float | None, Option(help="or have the least risk at this reject cost.")
    ] = None,
    n: Annotated[
        float | None, Option(metavar="N", help="The sample size. [default: the limit]")
    ] = None,
    k: Annotated[str, Option(metavar="LIST", help="The values of k to try.")] = "1..25",
    seed: Seed = 0,
    jobs: Jobs = None,
    form: Formatted = Format.table,
) -> None:
    """Find the best (k, k′) reject rule, and its distance from Chow's."""
    options: dict[str, Any] = lists(k=k) | {"n": n, "seed": seed, "jobs": jobs}
    show([best_reject_rule(problem, error=error, cost=cost, **options)], form)


@app.command()
def plot(
    file: Annotated[Path, Argument(metavar="FILE.csv", help="The rows of a sweep or of theory.")],
    out: Annotated[
        Path | None, Option(metavar="FIGURE", help="A .pdf, .png or .svg. [default: FILE.pdf]")
    ] = None,
    x: Annotated[str | None, Option(metavar="COLUMN", help="Such as n, k, m or reject.")] = None,
    y: Annotated[
        str | None, Option(metavar="COLUMN", help="A measure; or an option, for a heat map.")
    ] = None,
    title: Title = None,
    size: Size = None,
    font_size: FontSize = None,
    lang: Language = "en",
    style: Style = None,
) -> None:
    """Draw the natural figure for a sweep, or for the rows of theory."""
    draw, path = partial(results.plot, read_rows(file), x, y), out or file.with_suffix(".pdf")
    save_drawing(draw, path, size, style, title=title, font_size=font_size, language=lang)


@app.command()
def figure(
    kind: Kind,
    problem: Annotated[list[str] | None, Option("--problem", metavar="P", help=PROBLEM)] = None,
    rule: Annotated[list[str] | None, RULE] = None,
    n: Annotated[str | None, Option(metavar="LIST", help="The sample's size.")] = None,
    k: Annotated[str | None, Option(metavar="LIST", help="Neighbours.")] = None,
    m: Annotated[str | None, Option(metavar="M", help="Rounds of editing.")] = None,
    classes: Annotated[
        str | None, Option("--classes", "--c", metavar="LIST", help="For cover-hart's bands.")
    ] = None,
    seed: Seed = 0,
    out: Annotated[
        Path | None, Option(metavar="FIGURE", help="A .pdf, .png or .svg. [default: KIND.pdf]")
    ] = None,
    title: Title = None,
    size: Size = None,
    font_size: FontSize = None,
    lang: Language = "en",
    style: Style = None,
) -> None:
    """Draw a figure that a course shows, for any problem."""
    options = lists(n=n, k=k, m=m, classes=classes) | {"problem": problem, "rule": rule}
    function = getattr(montecarlo, f"plot_{kind.name}")
    draw = partial(function, **taken_by(function, kind, options | {"seed": seed and [seed]}))
    path = out or Path(f"{kind}.pdf")
    with redirect_stdout(sys.stderr):  # a user's rule may print
        save_drawing(draw, path, size, style, title=title, font_size=font_size, language=lang)


@app.command()
def bracket(
    data: Annotated[Path, Argument(help="A table: CSV or the like, gzip, Parquet or xlsx.")],
    label: Annotated[
        str, Option(metavar="COLUMN", help="Its name, or its position: 1 is first, and -1 last.")
    ],
    drop: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Leave this out. May be repeated.")
    ] = None,
    group: Annotated[
        str | None, Option(metavar="COLUMN", help="Keep rows with one value here in one fold.")
    ] = None,
    rule: Annotated[
        str | None, Option(metavar="R", help="Your classifier, as MODULE:NAME or FILE.py:NAME.")
    ] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="Write a report here.")] = None,
    seed: Seed = 0,
    jobs: Jobs = None,
    form: Formatted = Format.table,
) -> None:
    """Bound the least possible error on your own data."""
    if out:
        check_ready(out)
    options: dict[str, Any] = {"drop": drop or (), "group": group, "seed": seed, "jobs": jobs}
    with progress_bar(narrate=True) as advance, redirect_stdout(sys.stderr):
        found = brackets.bracket(data, label, rule=rule, progress=advance, **options)
    if form == Format.table:
        print(found)
    else:
        show([found.row()], form)
    if out:
        print(f"The report is {write_report(found, out)}", file=sys.stderr)


@app.command("list")
def list_everything(form: Formatted = Format.table) -> None:
    """Show the built-in problems, rules and claims."""
    show(listing(), form)


def main() -> None:
    """Exit with 0 when done, 1 on a surprising verdict, and 2 on bad input."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a Windows code page lacks most of our symbols
        sys.stdout.reconfigure(errors="backslashreplace")
    sys.setswitchinterval(3e-4)  # or a thread in Python keeps those between two kernels waiting
    with messages():
        try:
            add_flags([theory, sweep], sys.argv[1:2])
            status = app(sys.argv[1:] or ["--help"], standalone_mode=False)
            sys.stdout.flush()
        except BrokenPipeError:
            status = 141
        except Exception as error:
            status = _explain(error)
    if status in (130, 141):  # do not wait for the blocks that are still running
        os._exit(status)
    sys.exit(status)


def _explain(error: Exception) -> int:
    if isinstance(error, typer.Abort):
        return 130
    if hasattr(error, "format_message"):  # the parser's own complaints
        message = error.format_message()
    elif isinstance(error, InputError | OSError | MemoryError):
        message = str(error) or "out of memory"
    else:
        sys.excepthook(type(error), error, error.__traceback__)
        return 3
    print(f"bayesgap: {message}", file=sys.stderr)
    return 2
