"""Results and problem files as people save them, and as they damage them."""

import csv
import io
import re

import numpy as np
import pandas as pd
import pytest

import montecarlo as mc
from montecarlo.sweeps import sweep_rows
from montecarlo.tables import number, parse_table
from tests.support import REFERENCE
from tests.test_results_file import QUICK
from theory import InputError, Problem, load_problem

SEED = 202701021145


def saved(rows, delimiter=",", decimal=".", newline="\r\n", **options):
    text = io.StringIO()
    fields = [[re.sub(r"^(-?\d+)\.(?=[^.]+$)", rf"\1{decimal}", f) for f in row] for row in rows]
    csv.writer(text, delimiter=delimiter, lineterminator=newline, **options).writerows(fields)
    return text.getvalue()


def as_shown(field):
    """As a spreadsheet's General format shows it."""
    if not re.fullmatch(r"-?\d+(\.\d+)?(e-\d+)?", field):
        return field.upper() if field in ("True", "False") else field
    return f"{float(field):.6G}" if float(field) >= 1e11 else f"{float(field):.11G}"


def as_r_writes(rows, first):
    named = [[*first, *rows[0]], *([str(i), *row] for i, row in enumerate(rows[1:], 1))]
    return [named[0], *([field or "NA" for field in row] for row in named[1:])]


def padded(fields, rows):
    return fields + [""] * (len(rows[0]) - len(fields))


FORMS = {
    "semicolons": lambda rows: saved(rows, ";", ","),
    "semicolons and points": lambda rows: saved(rows, ";"),
    "tabs": lambda rows: saved(rows, "\t"),
    "tabs and decimal commas": lambda rows: saved(rows, "\t", ","),
    "quoted decimal commas": lambda rows: saved(rows, ",", ",", quoting=csv.QUOTE_ALL),
    "old Mac": lambda rows: saved(rows, newline="\r"),
    "sep line": lambda rows: "sep=;\r\n" + saved(rows, ";", ","),
    "title": lambda rows: "Results, May; first try\r\n\r\n" + saved(rows),
    "padded title": lambda rows: saved(
        [padded(["Results"], rows), padded([], rows), *rows], ";", ","
    ),
    "empty rows": lambda rows: saved([rows[0], [], rows[1], padded([], rows), *rows[2:], []]),
    "upper case": lambda rows: saved([[name.upper() for name in rows[0]], *rows[1:]]),
    "totals": lambda rows: saved([*rows, padded(["Total", "", "1030", *[""] * 6, "0.7"], rows)]),
    "a summary below": lambda rows: saved([*rows, [], ["gaussians", "knn", "mean", "0.2"]]),
    "a remark in R's": lambda rows: saved([*as_r_writes(rows, []), ["checked"]], "\t"),
    "spreadsheet": lambda rows: saved([list(map(as_shown, row)) for row in rows], ";", ","),
    "thousands": lambda rows: saved(rows, ";", ",").replace(";1000;", ";1.000;"),
    "write.csv": lambda rows: saved(as_r_writes(rows, [""]), newline="\n"),
    "write.table": lambda rows: saved(as_r_writes(rows, []), "\t", newline="\n"),
}
NAMES = {
    "utf-8": "两类 é",
    "utf-8-sig": "两类",
    "utf-16": "两类 é",
    "cp1252": "Größe",
    "gbk": "高斯",
}


@pytest.mark.parametrize("encoding", NAMES)
@pytest.mark.parametrize("form", FORMS)
def test_read_and_saved_back_in_its_own_form(path, simulated, form, encoding):
    problem = Problem(NAMES[encoding], load_problem("gaussians").law)
    work = {"seed": SEED, "out": path, **QUICK}
    sweep_rows(problem, "knn", [30, 1000], **work)
    clean, rows = mc.read_results(path), list(csv.reader(path.read_text("utf-8").splitlines()))
    path.write_bytes((before := FORMS[form](rows)).encode(encoding))
    pd.testing.assert_frame_equal(mc.read_results(path), clean, rtol=1e-9)
    assert sweep_rows(problem, "knn", [30, 1000, 2000], **work)[0]["seed"] == SEED
    assert simulated == [30, 1000, 2000]
    assert mc.read_results(path)["n"].tolist() == [30, 1000, 2000]
    after = path.read_bytes().decode(encoding).splitlines(keepends=True)
    (added,) = set(after) - set(before.splitlines(keepends=True))
    assert "".join(line for line in after if line != added).encode(encoding) == before.encode(
        encoding
    )
    assert path.read_bytes()[:3] == before.encode(encoding)[:3]
    assert bool(re.search(r"\b0,\d{5}", added)) == bool(re.search(r"\b0,\d{5}", before))


def test_a_rounded_seed_is_not_taken_for_its_neighbour(path, simulated):
    sweep_rows("gaussians", "knn", 20, seed=SEED, out=path, **QUICK)
    path.write_text(path.read_text().replace(str(SEED), "2.02701E+11"))
    for seed in (SEED, SEED + 1, 202701000000):
        sweep_rows("gaussians", "knn", 20, seed=seed, out=path, **QUICK)
    assert mc.read_results(path)["seed"].tolist() == [SEED, SEED + 1, 202701000000]


def test_a_name_that_the_files_encoding_lacks(path):
    law = load_problem("gaussians").law
    sweep_rows(Problem("café", law), "knn", 20, out=path, **QUICK)
    path.write_bytes(path.read_text("utf-8").encode("cp1252"))
    sweep_rows(Problem("两类", law), "knn", 20, out=path, **QUICK)
    assert mc.read_results(path)["problem"].tolist() == ["café", "两类"]


def test_a_releases_file_opens_with_the_users_columns(path):
    own = {"N": [1.5, 2, 3, 4], "remark": ["a, b", "=x", "two\nlines", "ok"], "code": ["007"] * 4}
    pd.read_csv(REFERENCE / "results-1.csv").assign(**own).to_csv(path, index=False)
    sweep_rows("gaussians", "knn", 20, out=path, **QUICK)
    table = mc.read_results(path)
    assert table[list(own)][:4].to_dict("list") == own
    assert table["n"].tolist() == [100, 10**9, 100, 10**9, 20]


@pytest.mark.parametrize(
    ("text", "mark", "value"),
    [
        ("1,234", ",", 1.234), ("1,234", ".", 1234), ("1.234.567", None, 1234567),
        ("1 234,5", None, 1234.5), ("1,234.5", None, 1234.5), ("1.234,5", ",", 1234.5),
        ("0,123", None, 0.123), ("8.006e-09", ",", 8.006e-9), ("19,5 %", ",", 0.195),
        ("−0.5", None, -0.5), ("Inf", None, np.inf),
    ],
)  # fmt: skip
def test_numbers_as_they_are_shown(text, mark, value):
    assert number(text, mark) == value


def test_a_doubtful_number_is_refused():
    with pytest.raises(ValueError, match="decimals or thousands"):
        number("1,234", None)


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize("columns", [2, 3, 9])
def test_a_narrow_table_of_numbers(delimiter, columns):
    rows = [[f"x{i}" for i in range(columns)], *[["1.5"] * columns] * 5]
    text = "My data\r\n" + saved(rows, delimiter, "." if delimiter == "," else ",")
    table = parse_table(text.encode(), "data.csv")
    assert (table.delimiter, table.header.fields, table.text()) == (delimiter, rows[0], text)


def damaged(data, rng):
    pieces = [
        *(bytes([b]) for b in b",;\t\"'\r\n[]{}=#.-%/e0\x00\xff\xe9"),
        b"inf",
        b"nan",
        b"9" * 400,
    ]
    pieces += [b"1e999", b"1e-999", b"[" * 2000, b"true", b'"1/0"', b"[]", b"\xef\xbb\xbf", b""]
    for _ in range(rng.integers(1, 4)):
        cuts = [match.span() for match in re.finditer(rb"[\w.-]+|\W", data)] or [(0, 0)]
        start, stop = cuts[rng.integers(len(cuts))]
        stop += int(rng.choice([0, 0, 0, 5, 100, 10_000]))
        data = data[:start] + pieces[rng.integers(len(pieces))] + data[stop:]
    return data


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("results-1.csv", mc.read_results),
        ("ripley.toml", load_problem),
        ("three-classes.toml", load_problem),
        ("triangular.toml", load_problem),
    ],
)
def test_any_input_gives_a_result_or_one_plain_message(tmp_path, name, read):
    rng, refused = np.random.default_rng(0), 0
    for _ in range(1500):
        (tmp_path / name).write_bytes(damaged((REFERENCE / name).read_bytes(), rng))
        try:
            read(tmp_path / name)
        except InputError as error:
            refused += 1
            assert name in str(error) and "\n" not in str(error)
    assert 0 < refused < 1500
