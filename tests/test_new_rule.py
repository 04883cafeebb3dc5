"""A rule that is written outside the package is served by all of it."""

import inspect
import json
import sys
from typing import Annotated

import numpy as np
import pytest
from matplotlib.figure import Figure

import montecarlo as mc
from montecarlo.estimators.classifier import Classifier
from montecarlo.rules import RULES
from montecarlo.rules.parameters import swept_parameters
from tests.support import ROOT, command, sigmas
from theory import InputError

WORK = {"repeats": 200, "queries": 100}


class Cut(mc.Model):
    def decide(self, x):
        return x[:, 0] > self.cut


class Quantile(mc.Rule):
    """Cuts the line at a quantile of the sample."""

    name = "quantile"
    measures = ("cut",)

    level: Annotated[float, mc.Parameter("The share below the cut.", 0, 1)] = 0.5

    def train(self, x, y, classes, rng):
        return Cut(cut=np.quantile(x, self.level))


def test_its_parameter_and_measure_reach_the_rows_the_file_and_a_plot(path, simulated):
    levels = [0.25, 0.5, 0.75]
    table = mc.sweep("triangular", [Quantile, "knn"], 400, level=levels, out=path, **WORK)
    own = table[:3]
    assert own["level"].tolist() == levels
    assert all(sigmas(row, row["level"], measure="cut") < 4 for row in own.to_dict("records"))
    assert table[["level", "cut"]].iloc[3].isna().all()
    stored = mc.read_results(path)
    assert stored[["level", "cut", "cut_se"]].equals(table[["level", "cut", "cut_se"]])
    again = mc.sweep("triangular", [Quantile, "knn"], 400, grid={"level": levels}, out=path, **WORK)
    assert again.equals(table)
    assert len(simulated) == 4
    ax = mc.plot(stored[:3], y="cut", ax=Figure().add_subplot())
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("level", "cut")
    assert ax.containers[0].lines[0].get_xydata().tolist() == own[["level", "cut"]].values.tolist()


def test_from_the_command_line_and_as_an_estimator():
    line = "sweep --problem triangular --n 50 --format json --rule tests.test_new_rule:Quantile"
    (row,) = json.loads(command(*(line + ":level=0.2").split(), cwd=ROOT).stdout)
    assert (row["settings"], round(row["cut"], 1)) == ("level=0.2", 0.2)

    class Estimator(Classifier, Quantile): ...

    assert Estimator(0.25).fit(range(5), list("aabbb")).cut_ == 1
    with pytest.raises(InputError, match="level must be a number from 0 to 1, not 2"):
        mc.sweep("triangular", Quantile, 50, level=2)


def test_flags_list_and_estimators_follow_the_declarations():
    flags, listed = command("sweep", "--help").stdout, command("list").stdout
    for rule in RULES.values():
        for name, parameter in swept_parameters(rule).items():
            assert f"--{name} " in flags
            assert parameter.default is None or f"{name}={parameter.default}" in listed
            assert getattr(mc, rule.__name__)().get_params()[name] == parameter.default


def test_public_names_have_real_types(tmp_path):
    assert {"k", "se", "versus"} < inspect.signature(mc.sweep).parameters.keys()
    code = "import montecarlo as mc; reveal_type(mc.sweep)\nreveal_type(mc.Holdout)\nmc.swep"
    words = f"-m mypy --config-file= --cache-dir {tmp_path} --follow-imports silent -c".split()
    sweep, holdout, typo, *_ = command(
        *words, code, program=sys.executable, cwd=ROOT
    ).stdout.splitlines()
    assert "se: float | str | None" in sweep.replace("builtins.", "")
    assert "ratio: float" in holdout.replace("builtins.", "")
    assert "swep" in typo
