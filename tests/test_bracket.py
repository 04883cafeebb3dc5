"""The bracket on tables as people bring them."""

import gzip
import json
import re
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_wine
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import montecarlo as mc
from montecarlo.brackets import bounds, reading
from montecarlo.brackets.data import prepared
from tests.data_sets import built_in, chequerboard
from tests.support import command
from theory import InputError


def clean(n=120):
    rng = np.random.default_rng(0)
    y = np.arange(n) % 2
    size = np.where(np.arange(n) % 17 == 3, np.nan, (rng.normal(size=n) + y).round(4))
    colour = np.where(rng.random(n) < 0.3 + 0.4 * y, "dark red", rng.choice(["café", "blue"], n))
    columns = {"size": size, "colour": colour, "mass": rng.lognormal(7, 1, n).round(2)}
    return pd.DataFrame(columns | {"kind": np.array(["no", "yes"])[y]})


def ready(x, y="kind", drop=(), group=None):
    return prepared(x, y, drop, group, np.random.default_rng(0))


def as_r(table, **options):
    return (
        table.set_axis(range(1, len(table) + 1))
        .rename(index=str)
        .to_csv(quoting=2, na_rep="NA", **options)
        .replace('"NA"', "NA")
    )


TEXTS = {
    "plain": lambda t: t.to_csv(index=False),
    "pandas' index": lambda t: t.to_csv(),
    "semicolons": lambda t: t.to_csv(index=False, sep=";", decimal=",", lineterminator="\r\n"),
    "tabs": lambda t: t.to_csv(index=False, sep="\t", na_rep="?"),
    "spaced": lambda t: t.to_csv(index=False, na_rep="?").replace(",", " , "),
    "titled": lambda t: "Survey 3\n\n" + t.to_csv(index=False) + ",,,\n\n",
    "thousands": lambda t: t.assign(mass=t["mass"].map("{:,.2f}".format)).to_csv(index=False),
    "accounts": lambda t: re.sub(r"-([\d.]+)", r"(\1)", t.to_csv(index=False)),
    "mixed case": lambda t: t.to_csv(index=False).replace("yes", "Yes", 5),
    "write.csv": as_r,
    "write.table": lambda t: as_r(t, sep=" ").removeprefix('"" '),
    "named rows": lambda t: t.rename(index="car {}".format).to_csv(sep=" ", quoting=2)[3:],
    "no header": lambda t: t.to_csv(index=False, header=False),
}


def same(found, expected):
    assert np.array_equal(found.y, expected.y)
    assert np.allclose(found.scaled, expected.scaled)


@pytest.mark.parametrize(("form", "encoding"), list(product(TEXTS, ["utf-8", "cp1252", "utf-16"])))
def test_every_form_gives_the_clean_table(form, encoding, tmp_path):
    (path := tmp_path / "data.csv").write_bytes(TEXTS[form](clean()).encode(encoding))
    same(ready(path, "-1" if form == "no header" else "Kind"), ready(clean()))


def test_packed_and_binary_forms(tmp_path):
    table = clean()
    (tmp_path / "a.gz").write_bytes(gzip.compress(table.to_csv(index=False).encode()))
    table.to_parquet(tmp_path / "b.parquet")
    table.to_excel(tmp_path / "c.xlsx", index=False, startrow=2, startcol=1)
    for path in tmp_path.iterdir():
        same(ready(path), ready(table))
    same(ready(tmp_path / "a.gz", 4), ready(table))


def test_units_and_order_change_nothing():
    x, y = load_wine(return_X_y=True)
    order = np.random.default_rng(1).permutation(len(y))
    moved = mc.bracket((x * np.geomspace(1e-6, 1e6, 13) + 1e-3)[order], y[order], jobs=1)
    assert moved.row() == pytest.approx(mc.bracket(x, y).row(), abs=1e-3)


def test_identifiers_and_giveaways_are_named():
    table = clean().sort_values("kind")
    table = (
        table.assign(
            row=range(120), name=[f"p{i}" for i in range(120)], userId=np.arange(120) ** 2, same=1
        )
        .assign(glycaemic_index=np.arange(120) * 7 % 61)
        .assign(paid=(table["kind"] == "yes") * table["mass"])
    )
    data = ready(table)
    left_out = [c.name for c in data.columns if c.treatment.startswith("left out")]
    assert left_out == ["row", "name", "userId", "same"]
    assert [note.split()[0] for note in data.notes] == [*left_out, "paid"]
    assert "gives the label away" in data.notes[-1]


def test_rows_without_a_label_are_counted():
    table = clean()
    table.loc[[4, 9], "kind"] = [None, "?"]
    assert ready(table).notes == ["Rows left out for a missing label: 2, from row 5."]


@pytest.mark.parametrize(
    ("change", "options", "cause"),
    [
        (None, {"y": "knid"}, "no column 'knid': use a name such as 'kind'"),
        (None, {"y": "mass"}, "'mass' is continuous"),
        (None, {"y": [0, 1]}, "120 rows, but 2 labels"),
        (None, {"group": "colour"}, "needs 10 groups, and there are 3"),
        (None, {"drop": ["size", "colour", "mass"]}, "no column is left"),
        (lambda t: t.assign(kind="no"), {}, "only one class"),
        (lambda t: t.assign(kind=None), {}, "missing in every row"),
        (lambda t: t[:12], {}, "too few rows"),
        (lambda t: t.assign(mass=["12 kg", *t["mass"][1:]]), {}, "'12 kg' in mass is not a number"),
        (lambda t: t.reindex(columns=[*t, *range(1000)]), {}, "may have 1,000 columns"),
    ],
)
def test_bad_input_is_named(change, options, cause):
    with pytest.raises(InputError, match=cause):
        ready(change(clean()) if change else clean(), **options)


def test_damaged_and_huge_files(tmp_path, monkeypatch):
    text, path = clean().to_csv(index=False), tmp_path / "data"
    for data, cause in (
        ((text + "1,red,2,no,extra\n").encode(), "row 121 has more fields"),
        (gzip.compress(text.encode())[:200], "cannot read"),
        (b"PAR1 and no more", "cannot read"),
        (b"PK\x03\x04", "workbook"),
        (b"", "not a table"),
    ):
        path.write_bytes(data)
        with pytest.raises(InputError, match=cause):
            ready(path)
    monkeypatch.setattr(reading, "LARGEST_FILE", 2**20)
    path.write_bytes(gzip.compress(bytes(2**21)))
    with pytest.raises(InputError, match="more than 1 MB"):
        ready(path)


def test_the_upper_end_is_clopper_and_pearsons():
    wrong = np.arange(5000) < 400
    found = bounds.rate_of(wrong, np.arange(5000))
    assert found[2:] == pytest.approx(tuple(stats.binomtest(400, 5000).proportion_ci()), abs=1e-5)
    assert bounds.rate_of(wrong, np.arange(5000) // 100).high > found.high + 0.05


def test_neighbours_see_what_a_wrong_pilot_misses():
    rng = np.random.default_rng(0)
    x, y = chequerboard(4, noise=0.1).sample(20_000, rng)
    found = bounds.regret(np.tile([0.6, 0.4], (len(y), 1)), y, x, len(y), rng)
    assert np.mean(found.plain + found.missed) > 0.4  # it errs 0.5, where 0.1 is possible


def test_it_covers_and_is_narrower_than_cover_hart():
    known = built_in("gaussians:d=4")
    found = mc.bracket(*known.sample(4000, 0))
    assert 0.1 < found.lower < known.bayes < found.upper
    assert found.upper - found.lower < np.diff(found.cover_hart) / 2
    assert abs(found.estimate - known.bayes) < 3 * found.error.se


def test_fine_structure_gets_no_lower_end():
    rng = np.random.default_rng(0)
    board, parity = (mc.bracket(*chequerboard(*a).sample(1500, rng)) for a in ((10,), (2, 12)))
    assert (board.lower, board.estimate, board.still_learning) == (0, None, True)
    assert (parity.lower, parity.estimate) == (0, None)
    assert "No signal was found at this N" in str(parity)


@pytest.mark.parametrize("jitter", [0.01, 0])
def test_a_subjects_rows_do_not_vouch_for_each_other(jitter):
    rng, subject = np.random.default_rng(0), np.arange(600) // 10
    x = rng.normal(size=(60, 3))[subject] + jitter * rng.normal(size=(600, 3))
    assert mc.bracket(x, subject % 2, group=subject if jitter else None).upper > 0.5
    assert not jitter or mc.bracket(x, subject % 2).upper < 0.05


def test_a_category_with_many_values_is_learnt():
    rng = np.random.default_rng(0)
    town = rng.integers(150, size=3000)
    y = (town + (rng.random(3000) < 0.1)) % 2
    found = mc.bracket(pd.DataFrame({"town": [f"t{each}" for each in town]}), y)
    assert found.lower < 0.1 < found.upper < 0.13


@pytest.mark.parametrize("rare", [1, 2, 5])
def test_a_very_rare_class(rare):
    found = mc.bracket(np.random.default_rng(0).normal(size=40), np.arange(40) < rare)
    assert found.lower == 0 < found.upper


class Parity:
    def fit(self, x, y):
        pass

    def predict(self, x):
        return (x > 0.5).sum(axis=1) % 2


def test_a_rule_that_beats_the_pilot_voids_the_lower_end():
    found = mc.bracket(*chequerboard(2, 12).sample(300, np.random.default_rng(0)), rule=Parity)
    assert (found.lower, found.rule_error.value, found.outdone) == (0, 0, True)
    assert found.upper < 0.02


def test_a_rule_that_needs_the_distribution_is_refused():
    with pytest.raises(InputError, match="needs the problem's distribution"):
        mc.bracket(clean(), "kind", rule="bayes")


def test_a_pipeline_gets_the_columns_that_it_names():
    picker = make_column_transformer((OneHotEncoder(), ["colour"]))
    found = mc.bracket(clean(), "kind", rule=make_pipeline(picker, LogisticRegression()))
    assert found.rule_error.low < 0.3 < found.rule_error.high
    assert found.most_gain == found.rule_error.high - found.lower


def test_the_command_and_its_report(tmp_path):
    clean().rename(columns={"mass": "<b>$m$|"}).to_csv(path := tmp_path / "data.csv")
    words = "bracket", path, "--label", "kind", "--rule", "sklearn.svm:SVC"
    said = command(*words, "--out", tmp_path / "out").stdout
    assert 0 < said.index("at most") < said.index("SVC errs")
    page = (tmp_path / "out" / "report.html").read_text()
    assert "&lt;b&gt;$m$|" in page
    assert "left out: row numbers" in page
    (row,) = json.loads(command(*words, "--format", "json").stdout)
    assert (row["n"], row["features"], row["classes"]) == (120, 3, 2)
    assert row["lower"] < row["upper"]
