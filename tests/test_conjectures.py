"""A user's own claim: from a file, searched for a counterexample, watched and interrupted."""

import json
import shlex
import signal
import subprocess

import pytest

import montecarlo as mc
from tests.support import BAYESGAP, command, heed_interrupts
from theory import InputError, knn_error, load_problem

FILE = '''
import montecarlo as mc

@mc.claim
def five_is_near(lab):
    """5-NN tends to at most 1.2 P*."""
    problem = lab.problem("gaussians")
    print("chatter")
    for reading in lab.limit(problem, "knn", k=5):
        yield reading.at_most(1.2 * problem.bayes.value)

def broken(lab):
    yield 1 / 0

def forgetful(lab):
    yield lab.read("flat", "knn", 10)

def stubborn(lab):
    yield lab.read("flat", "knn", 10).at_most(1)

NUMBER = 3
'''


@pytest.fixture
def verify(tmp_path):
    (tmp_path / "my ideas.py").write_text(FILE)
    return lambda *words: command("verify", *words, "--format", "json", cwd=tmp_path)


def repeated(folder):
    """Run the command that the report gives."""
    lines = (folder / "bayesgap-report" / "report.md").read_text().splitlines()
    (line,) = (line for line in lines if line.startswith("    bayesgap"))
    return command(*shlex.split(line)[1:], "--format", "json", "--out", "again", cwd=folder)


def test_a_claim_from_a_file(verify, tmp_path):
    done = verify("my ideas.py:five_is_near")
    (row,) = json.loads(done.stdout)
    assert (done.returncode, row["verdict"], row["problems"]) == (0, "holds", "gaussians")
    assert "[1/1] five-is-near" in done.stderr
    assert repeated(tmp_path).stdout == done.stdout


def test_a_search_saves_its_counterexample(verify, tmp_path):
    done = verify("my ideas.py:five-is-near", "--search")
    (row,) = json.loads(done.stdout)
    assert (done.returncode, row["verdict"]) == (1, "refuted")
    assert row["problems"] == f"gaussians; {row['counterexample']}"
    saved = load_problem(tmp_path / "bayesgap-report" / "five-is-near-counterexample.toml")
    assert saved.expect(knn_error, 5).value > 1.2 * saved.bayes.value
    assert json.loads(repeated(tmp_path).stdout)[0]["verdict"] == "refuted"


def bound_on(k, bound, two_classes=True):
    def conjecture(lab):
        problem = lab.problem("gaussians", two_classes)
        for reading in lab.limit(problem, "knn", k=k):
            yield reading.at_most(bound(problem.bayes.value))

    return conjecture


@pytest.mark.parametrize(
    ("conjecture", "found"),
    [
        (bound_on(5, lambda p: 1.217 * p), "flat:"),  # the least true factor is 1.217549
        (bound_on(5, lambda p: 1.2176 * p), None),
        (bound_on(3, lambda p: knn_error([p, 1 - p], 3)), "two-level:"),
        (bound_on(1, lambda p: 2 * p * (1 - p), two_classes=False), "flat:"),
        ("cover-hart", None),
    ],
)
def test_what_a_search_finds(conjecture, found):
    (row,) = mc.verify(conjecture, search=True, figures=False).rows()
    assert row["verdict"] == ("refuted" if found else "holds")
    assert (row["counterexample"] or "").startswith(found) if found else row["searched"] > 100


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["my ideas.py"], "as my ideas.py:NAME"),
        (["absent.py:idea"], "cannot load the claim"),
        (["my ideas.py:absent"], "has no 'absent'"),
        (["my ideas.py:NUMBER"], "is not a claim"),
        (["my ideas.py:broken"], "in broken\n    yield 1 / 0"),
        (["my ideas.py:forgetful"], "must yield checks"),
        (["my ideas.py:stubborn", "--search"], "lab.problem"),
    ],
)
def test_a_faulty_claim_gets_its_cause(verify, words, cause):
    done = verify(*words)
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr
    assert "montecarlo/" not in done.stderr


def test_a_limit_is_of_one_cell():
    def conjecture(lab):
        yield from lab.limit("flat", "knn", k=[1, 3])

    with pytest.raises(InputError, match="one value of each option"):
        mc.verify(conjecture)


def test_progress_moves_within_a_claim():
    heard = []
    mc.verify("knn-even", "flat", progress=lambda *news: heard.append(news))
    shares = [done / total for done, total, _ in heard]
    assert shares == sorted(shares)
    assert len(set(shares)) > 3
    assert shares[-1] < 1
    assert any("k = 4" in doing for *_, doing in heard)


def test_an_interrupt_keeps_the_claims_that_finished(tmp_path):
    words = [BAYESGAP, "verify", "nn-boundary", "edit-true-limit", "--format", "json"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(words, cwd=tmp_path, preexec_fn=heed_interrupts, **pipes) as process:
        next(line for line in process.stderr if "[2/2]" in line)
        process.send_signal(signal.SIGINT)
        out, _ = process.communicate(timeout=60)
    assert process.returncode == 130
    assert [row["claim"] for row in json.loads(out)] == ["nn-boundary"]
    report = (tmp_path / "bayesgap-report" / "report.md").read_text()
    assert "interrupted before these claims were judged: edit-true-limit" in report


def test_a_search_also_tries_what_only_a_witness_reads():
    def conjecture(lab):
        problem = lab.problem("gaussians")
        for reading in lab.witness(problem, "knn"):
            yield reading.at_most(1.5 * problem.bayes.value)

    assert mc.verify(conjecture).rows()[0]["verdict"] == "holds"
    assert mc.verify(conjecture, search=True).rows()[0]["verdict"] == "refuted"


def test_a_miss_within_the_tolerance_is_noted(caplog):
    (near,) = mc.verify(bound_on(1, lambda p: 1.99 * p), search=True).outcomes
    assert near.verdict == "holds"
    assert "holds only within its tolerance" in near.notes[-1].text in caplog.text
    (true,) = mc.verify(bound_on(1, lambda p: 2 * p * (1 - p)), search=True).outcomes
    assert "only within" not in str(true.notes)


def test_two_rules_can_be_compared():
    def conjecture(lab):
        (few, *_), (many, *_) = (lab.limit(lab.problem("ringnorm"), "knn", k=k) for k in (3, 5))
        yield many.at_most(few)
        yield few.at_most(many)

    run = mc.verify(conjecture)
    assert [check.verdict(run.comparisons) for check in run.outcomes[0].checks] == [
        "holds",
        "refuted",
    ]


def test_a_reading_at_one_n():
    def conjecture(lab):
        yield lab.read("flat", "knn", 10**30).equals(0.32)
        yield lab.read("flat", "reject", 100, k=2, measure="accepted_error").equals(0.16 / 0.68)
        with pytest.raises(InputError, match="no measure 'reject'"):
            lab.read("flat", "knn", 100, measure="reject")

    assert mc.verify(conjecture).rows()[0]["verdict"] == "holds"
