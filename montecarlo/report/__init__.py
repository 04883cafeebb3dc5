"""The report: Markdown, one self-contained page, the figures, and every number as CSV."""

from pathlib import Path

from PIL import Image

from montecarlo.claims import Verification
from montecarlo.claims.evidence import Figure
from montecarlo.language import speaking
from montecarlo.plotting.canvas import add_legend, canvas, fonts, plotted_data, save
from montecarlo.report import documents
from montecarlo.report.folder import check_folder, replacing
from montecarlo.tables import csv_text
from theory.problems.files import problem_text

DOCUMENTS = ("report.md", "report.html", "verdicts.csv", "verdicts.tex", "checks.csv")


def check_ready(folder: Path, language: str) -> None:
    """Fail now, before anything is simulated, if the report could not be written."""
    with speaking(language):
        fonts()
    check_folder(folder, DOCUMENTS)


def write_report(run: Verification, folder: Path | str) -> Path:
    """Write the report into a folder, and give the path of its page."""
    folder = Path(folder)
    check_ready(folder, run.language)
    with speaking(run.language), replacing(folder) as draft:
        for outcome in run.outcomes:
            for figure in outcome.figures:
                _write_figure(figure, draft / "figures")
            if outcome.counterexample:
                path = draft / documents.counterexample_file(outcome)
                path.write_text(problem_text(outcome.counterexample), encoding="utf-8")
        markdown = documents.markdown(run, folder)
        texts = (
            markdown,
            documents.page(markdown, draft),
            csv_text(run.rows()),
            documents.latex_table(run),
            csv_text(documents.check_rows(run)),
        )
        for name, text in zip(DOCUMENTS, texts, strict=True):
            (draft / name).write_text(text, encoding="utf-8", newline="\n")
    return folder / "report.html"


def _write_figure(figure: Figure, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    png, pdf, data = (folder / f"{figure.name}.{kind}" for kind in ("png", "pdf", "csv"))
    with canvas(figure.panels, figure.columns) as (drawing, axes):
        figure.draw(*axes)
        add_legend(drawing)
        save(drawing, png)
        drawing.set_layout_engine("none")  # laid out once, for both formats
        save(drawing, pdf)
        data.write_text(csv_text(plotted_data(drawing)), encoding="utf-8", newline="\n")
    with Image.open(png) as image:  # line art needs few colours, and is then a third of the size
        palette = image.convert("RGB").quantize(
            96, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE
        )
    palette.save(png, optimize=True)
