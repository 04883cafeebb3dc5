"""The report: Markdown, one self-contained page, the figures, and every number as CSV."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image

from montecarlo.brackets.result import Bracket
from montecarlo.claims import Verification
from montecarlo.claims.evidence import Figure
from montecarlo.claims.figures.usual import picture
from montecarlo.figures.bracket import plot_bracket
from montecarlo.language import speaking
from montecarlo.plotting.canvas import add_legend, canvas, fonts, lay_out, save
from montecarlo.report import checks, documents
from montecarlo.report.folder import check_folder, replacing
from montecarlo.report.plotted import plotted_data, round_off
from montecarlo.tables import csv_text
from theory.problems.files import problem_text

COLOURS, EXACT_COLOURS = 96, 24
DOCUMENTS = ("report.md", "report.html", "verdicts.csv", "verdicts.tex", "checks.csv")


def check_ready(folder: Path, language: str = "en") -> None:
    """Fail now, before anything is simulated, if the report could not be written."""
    with speaking(language):
        fonts()
    check_folder(folder, DOCUMENTS)


def write_report(run: Verification | Bracket, folder: Path | str) -> Path:
    """Write the report into a folder, and give the path of its page."""
    folder, language = Path(folder), "en" if isinstance(run, Bracket) else run.language
    check_ready(folder, language)
    with speaking(language), replacing(folder) as draft:
        figures, texts = _of_bracket(run) if isinstance(run, Bracket) else _of_claims(run, folder)
        with ThreadPoolExecutor(1) as beside:  # each is squeezed while the next is drawn
            list(beside.map(_squeeze, (_write_figure(each, draft / "figures") for each in figures)))
        texts["report.html"] = documents.page(texts["report.md"], draft)
        for name, text in texts.items():
            (draft / name).write_text(text, encoding="utf-8", newline="\n")
    return folder / "report.html"


def _of_claims(run: Verification, folder: Path) -> tuple[list[Figure], dict[str, str]]:
    figures = [figure for outcome in run.outcomes for figure in outcome.figures]
    figures += [picture("problem", run.problem, "")] if run.problem else []
    texts = {
        "report.md": documents.of_claims(run, folder),
        "verdicts.csv": csv_text(run.rows()),
        "verdicts.tex": documents.verdicts_in_latex(run),
        "checks.csv": csv_text(checks.rows(run)),
    }
    for outcome in run.outcomes:
        if outcome.counterexample:
            texts[documents.counterexample_file(outcome)] = problem_text(outcome.counterexample)
    return figures, texts


def _of_bracket(found: Bracket) -> tuple[list[Figure], dict[str, str]]:
    curve = Figure("learning-curve", "", lambda ax: plot_bracket(found, ax=ax))
    return [curve], {
        "report.md": documents.of_bracket(found),
        "bracket.csv": csv_text([found.row()]),
    }


def _write_figure(figure: Figure, folder: Path) -> Path:
    folder.mkdir(exist_ok=True)
    png, pdf, data = (folder / f"{figure.name}.{kind}" for kind in ("png", "pdf", "csv"))
    with canvas(figure.panels) as (drawing, axes):
        figure.draw(*axes)
        data.write_text(csv_text(plotted_data(drawing)), encoding="utf-8", newline="\n")
        round_off(drawing)
        add_legend(drawing)
        lay_out(drawing)  # once, for both formats
        drawing.set_layout_engine(None)
        drawing.savefig(png, pil_kwargs={"compress_level": 0})  # until it is squeezed
        save(drawing, pdf)
    return png


def _squeeze(png: Path) -> None:
    """Line art needs few colours, and is then a third of the size. The commonest stay exact, or
    pale tints would merge with each other and with the paper."""
    with Image.open(png) as image:
        pixels = np.asarray(image).view(np.uint32)[..., 0]
        few = image.convert("RGB").quantize(COLOURS, Image.Quantize.MAXCOVERAGE)
    colours, counts = np.unique(pixels, return_counts=True)
    places, palette = np.array(few), few.getpalette() or []
    for colour in colours[np.argsort(-counts, kind="stable")[:EXACT_COLOURS]]:
        places[pixels == colour] = len(palette) // 3
        palette += colour.tobytes()[:3]
    squeezed = Image.fromarray(places)
    squeezed.putpalette(palette)
    squeezed.save(png, optimize=True)
