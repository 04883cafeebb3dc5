"""The layers, and the examples in the docs."""

import ast
import re
import shlex

import pytest

from tests.support import ROOT, command

LAYERS = [
    "theory", "limits", "language", "typeset", "user_code", "files", "neighbours", "rules",
    "estimators", "engines", "tables", "sweeps", "brackets", "plotting", "figures", "claims",
    "report", "__init__", "cli", "__main__",
]  # fmt: skip
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def imports(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_run_one_way():
    for path in (ROOT / "theory").rglob("*.py"):
        assert not {name.split(".")[0] for name in imports(path)} & {
            "montecarlo",
            "numba",
            "matplotlib",
        }
    for path in (ROOT / "montecarlo").rglob("*.py"):
        own = path.relative_to(ROOT).parts[1].removesuffix(".py")
        used = {name.split(".")[1] for name in imports(path) if name.startswith("montecarlo.")}
        assert all(LAYERS.index(layer) <= LAYERS.index(own) for layer in used), path


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


@pytest.mark.filterwarnings("ignore:.*non-interactive")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    """Each `$` line must succeed, and print what is shown under it, if anything is."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "100")
    monkeypatch.setenv("MPLBACKEND", "agg")
    for text in blocks(page, "toml"):
        (tmp_path / text.splitlines()[0].removeprefix("# ")).write_text(text)
    namespace = {"__name__": "example"}
    for code in blocks(page, "python"):
        exec(code, namespace)
    for session in "".join(blocks(page, "console")).split("$ ")[1:]:
        line, *shown = session.splitlines()
        done = command(*shlex.split(line, comments=True)[1:])
        assert done.returncode == 0, done.stderr
        assert done.stdout.splitlines()[: len(shown)] == shown
    links = re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))
    assert all((page.parent / link).exists() for link in links)
