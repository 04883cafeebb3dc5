"""Variations on the rule: weights, distances, ties, noise and losses."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy import stats

import montecarlo as mc
import theory
from montecarlo.claims.evidence import Evidence, Skip
from montecarlo.claims.figures import usual
from montecarlo.claims.figures import variations as figures
from montecarlo.claims.lab import Lab
from montecarlo.claims.many_votes import excess_of_very_many, votes_among
from montecarlo.claims.statement import claim, example, keeping
from montecarlo.claims.verdicts import LOCAL_TOLERANCE, Reading, Tolerance, effect_between
from montecarlo.claims.witness import COUNTING
from montecarlo.language import power, tr
from theory import Atoms, Integral, Problem, knn_error, weighted_error
from theory.nearest import ratio_bound, three_vote_error
from theory.rejecting import devijver_rates

TITLE = "Variations on the rule"
RARER = np.linspace(0, 0.5, 1001)[1:]
POSTERIORS = np.c_[1 - RARER, RARER]


@claim
def knn_weights(lab: Lab) -> Evidence:
    r"""With fixed weights $w_i$ by rank that sum to 1, the rule tends to say class 1 when
    $\sum_i w_i Y_i > \frac{1}{2}$, for independent $Y_i \sim \mathrm{Bernoulli}(p)$. That limit is
    never below $P_k$.

    Two classes, and a tie is split evenly. At a finite $N$ weights can do better.

    Simulate the weights (5, 4, 3, 2, 1), and count the real rule's errors. Hold random weights
    against equal ones at every posterior.
    """
    problem = lab.problem("gaussians", two_classes=True)
    limit, plain = problem.expect(weighted_error, [5, 4, 3, 2, 1]), problem.expect(knn_error, 5)
    effect = effect_between(limit, plain)
    for reading in lab.witnessed(problem, "knn:weights=5/4/3/2/1", effect=effect):
        yield reading.equals(limit)
        yield reading.at_least(plain, "P_5")
    if lab.own:
        return
    rng = lab.rng("knn-weights")
    gains = [
        knn_error(POSTERIORS, k) - weighted_error(POSTERIORS, rng.dirichlet(np.full(k, spread)))
        for k in range(1, 13)
        for spread in (0.3, 3, 3000)
    ]
    yield Reading(tr("greatest gain of random weights over equal ones"), np.max(gains)).equals(0)
    yield figures.weighted_limits()


@example
def knn_metric(lab: Lab) -> Evidence:
    r"""Every norm has the same limit.

    The classes have densities. How soon the limit is reached does depend on the norm.

    Run 1-NN on large samples of Ripley's problem under the Manhattan and Chebyshev distances, and
    count its errors. A plain search must find the same neighbours.
    """
    problem, rng = lab.load("ripley"), lab.rng("knn-metric")
    limit = problem.expect(theory.nn_error)
    (x, y), queries = problem.sample(500, rng), rng.random((500, 2))
    for metric, order in (("manhattan", 1), ("chebyshev", np.inf)):
        (reading,) = lab.limit(problem, "knn", metric=metric)
        counted = lab.read(
            problem, "knn", 10**5, metric=metric, counted=True, repeats=24, queries=10**5
        )
        yield reading.equals(limit, "P")
        yield replace(counted, tolerance=COUNTING, bias=reading.bias).equals(limit, "P")
        plain = np.linalg.norm(queries[:, None] - x, order, axis=2).argmin(axis=1)
        found = mc.KNN(metric=metric).fit(x, y).kneighbors(queries)[1][:, 0]  # type: ignore[arg-type]
        name = tr("{metric}: neighbours unlike a plain search's", metric=metric)
        yield Reading(name, np.sum(found != plain)).equals(0)
    rules = [f"knn:metric={metric}" for metric in ("euclidean", "manhattan", "chebyshev")]
    caption = tr("Each distance draws its own cells about the same points.")
    yield usual.regions(lab, "knn-metric", problem, rules, caption, 40)


@example
def knn_atoms(lab: Lab) -> Evidence:
    r"""Where points coincide, $P_k$ stands if ties of distance are broken at random. If all the
    tied points vote, an atom contributes its Bayes error $r$.

    The problem may have atoms, alone or beside densities.

    Count both rules' errors on one atom with the posterior 0.8. Then read both limits on two
    Poisson classes.
    """
    atom = lab.load(Problem.from_distributions([Atoms([0])] * 2, [0.8, 0.2], "one-atom"))
    for ties, formula in (("random", theory.nn_error), ("all", theory.bayes_error)):
        # On one atom, 500 votes are wrong with a chance below 1e-40.
        counted = lab.read(atom, "knn", 500, ties=ties, counted=True, tolerance=COUNTING)
        yield counted.equals(atom.expect(formula))
    counts = Problem.from_distributions([stats.poisson(2), stats.poisson(5)], name="two-poissons")
    limit = counts.expect(knn_error, 3)
    effect = effect_between(limit, counts.bayes)
    (reading,) = lab.limit(counts, "knn", k=3, engine="local", effect=effect)
    yield reading.equals(limit, "P_3")
    (reading,) = lab.limit(counts, "knn", k=3, ties="all", effect=effect)
    yield reading.equals(counts.bayes, "P*")
    yield partial(figures.two_ways_with_ties, lab, counts)


@claim
def knn_ratio(lab: Lab) -> Evidence:
    r"""$P_k \le (1 + 1/\sqrt{k}) P^*$. For $k = 3$,
    $P_3 = \mathrm{E}[pq + 4p^2q^2] \le \frac{17 + 7\sqrt{7}}{27} P^*$, and $r = 0.2257$
    everywhere attains that.

    Two classes with posteriors $p$ and $q$, and $k$ odd.

    Read the limits for $k = 3$ and 9. Simulate the problem that attains the bound for 3, and the
    posterior near 1 at which the bound for $k = 1$ is all but attained.
    """
    problem = lab.problem("gaussians", two_classes=True)
    bayes, limit = problem.bayes, problem.expect(three_vote_error)
    for k in (3, 9):
        bound = Integral(ratio_bound(k) * bayes.value, 2 * bayes.accuracy)
        effect = effect_between(problem.expect(knn_error, k), bayes)
        for reading in lab.witnessed(problem, "knn", k=k, effect=effect):
            yield reading.at_most(bound)
    yield lab.witness(problem, "knn", k=3)[0].equals(limit, "E[pq + 4p²q²]")
    if lab.screening:
        return
    difference = np.max(abs(three_vote_error(POSTERIORS) - knn_error(POSTERIORS, 3)))
    yield Reading(tr("greatest distance of pq + 4p²q² from a_3"), difference).equals(0)
    for k, r in ((3, 0.2257), (1, 0.0001)):
        flat = lab.load(f"flat:posterior={1 - r:g}/{r:g}")
        (reading,) = lab.limit(flat, "knn", k=k, engine="local", effect=r / 100)
        yield reading.equals(ratio_bound(k) * r)
    ratios = [np.max(knn_error(POSTERIORS, k) / RARER) / ratio_bound(k) for k in range(1, 200, 2)]
    yield Reading(tr("greatest a_k/r over its bound, for k up to 199"), max(ratios)).at_most(1)
    curves = {f"k = {k}": partial(knn_error, k=k) for k in (1, 3, 9)}
    most = {tr("bound, k = {k}", k=3): lambda r: ratio_bound(3) * r}
    caption = tr("The limit as a multiple of the Bayes error. Each curve's peak is its worst case.")
    yield usual.at_a_point("knn-ratio", caption, curves, most, relative=True)


@claim
def devijver(lab: Lab) -> Evidence:
    r"""The $(2m, m + 1)$ rule errs at
    $E_m = \sum_{j \le m} \binom{2j - 2}{j - 1} \mathrm{E}[(pq)^j]/j$, which rises to $P^*$, and
    rejects at $R_m = \binom{2m}{m} \mathrm{E}[(pq)^m]$. So $E_m \le P^* \le E_m + R_m/2$.

    Two classes with posteriors $p$ and $q$.

    Read both rates for $m = 2$, and count them. The upper bound is attained where $p = q$, and both
    are all but attained where $q$ is small.
    """
    problem, readings = lab.problem("gaussians", two_classes=True), {}
    for i, measure in enumerate(("error", "reject")):
        stated = problem.expect(lambda eta, i=i: devijver_rates(eta, 2)[:, i])
        readings[measure] = lab.witnessed(problem, "reject", k=4, quorum=3, measure=measure)
        yield from (reading.equals(stated) for reading in readings[measure])
    yield readings["error"][0].at_most(problem.bayes, "P*")
    rates = np.array([devijver_rates(POSTERIORS, m) for m in range(1, 30)])
    lower, upper = rates[..., 0], rates[..., 0] + rates[..., 1] / 2
    yield Reading(tr("greatest fall of E_m as m grows"), np.max(-np.diff(lower, axis=0))).at_most(0)
    yield Reading(tr("greatest E_m − r"), np.max(lower - RARER)).equals(0)
    yield Reading(tr("least E_m + R_m/2 − r"), np.min(upper - RARER)).equals(0)
    yield partial(figures.closing_bracket, problem)


@keeping("label_noise")
def label_noise(lab: Lab) -> Evidence:
    r"""If each training label is changed with probability $\epsilon$, 1-NN tends to
    $P + \epsilon (1 - \frac{c}{c - 1} P)$, which for two classes is $P + \epsilon (1 - 2P)$. With
    $k \to \infty$ the error still tends to $P^*$.

    A changed label is equally likely to be any other, $\epsilon < 1 - 1/c$, and the queries' labels
    are true. A problem with no noise of its own is given 0.1.

    Read the limit, and count the errors of the real rule trained on changed labels. Then let very
    many vote.
    """
    problem = lab.problem("ripley")
    if (noise := problem.label_noise or 0.1) >= 1 - 1 / problem.classes:
        raise Skip(tr("the labels are no better than guesses"))
    noisy = problem.but(label_noise=noise)
    limit = problem.expect(theory.noisy_nn_error, noise)
    effect = effect_between(limit, problem.expect(theory.nn_error))
    for reading in lab.witnessed(noisy, "knn", effect=effect):
        yield reading.equals(limit)
    yield excess_of_very_many(lab.bench, noisy, effect).equals(0)
    if not lab.own:
        yield partial(figures.against_noise, lab, problem)


@keeping("loss")
def knn_risk(lab: Lab) -> Evidence:
    r"""Under a loss $L$, 1-NN has the risk $\mathrm{E}[\sum_{ij} \eta_i \eta_j L_{ij}]$, which is
    at most $2R^*$ if $L$ is a metric. Deciding by the least risk under the shares of the votes
    tends to $R^*$ as $k$ grows, though not steadily. The plain majority does not.

    $L_{ij}$ is the loss of deciding $j$ when the class is $i$, and $R^*$ is the least risk of any
    rule. A problem with no loss of its own is given $|i - j|$.

    Read 1-NN's risk, and count its losses. Let very many vote. Where a miss costs 9 and a false
    alarm 1, count the losses of both ways to decide.
    """
    problem = lab.problem("gaussians:classes=3")
    steps = abs(np.subtract.outer(*[np.arange(problem.classes)] * 2))
    problem = problem.but(loss=problem.loss or steps)
    loss, least = np.array(problem.loss), problem.bayes_risk
    limit = problem.expect(theory.nn_risk, loss)
    for reading in lab.witnessed(
        problem, "knn", measure="risk", effect=effect_between(limit, least)
    ):
        yield reading.equals(limit)
        if _is_metric(loss):
            yield reading.at_most(Integral(2 * least.value, 2 * least.accuracy), "2R*")
    yield _risk_of_very_many(lab, problem, loss).equals(0)
    if lab.own:
        return
    rare, common = (lab.load(f"flat:posterior={p},loss=0/1/9/0") for p in ("0.98/0.02", "0.8/0.2"))
    for k in (1, 3, 5):  # one vote for the rare class decides: 0.196, 0.227 and 0.257
        (reading,) = lab.limit(rare, "knn", k=k, decide="risk", measure="risk", engine="local")
        yield reading.equals(0.98 * (1 - 0.98**k) + 9 * 0.02 * 0.98**k)
    for decide, value in (("risk", common.bayes_risk.value), ("majority", 1.8)):
        work = {"measure": "risk", "counted": True, "tolerance": COUNTING}
        yield lab.read(common, "knn", 2000, k=1001, decide=decide, **work).equals(value)  # type: ignore[arg-type]
    nearly_sure = lab.load("flat:posterior=0.999/0.001,loss=0/1/1/0")
    (reading,) = lab.limit(nearly_sure, "knn", measure="risk", engine="local")
    yield reading.equals(2 * nearly_sure.bayes_risk.value, "2R*")
    yield partial(figures.risk_against_k, lab)


def _is_metric(loss: np.ndarray) -> bool:
    shortest = np.min(loss[:, :, None] + loss, axis=1)
    return np.array_equal(loss, loss.T) and not loss.trace() and bool((loss <= shortest).all())


def _risk_of_very_many(lab: Lab, problem: Problem, loss: np.ndarray) -> Reading:
    k = 10**12
    votes = votes_among(lab.bench, problem, k**8, k)
    risks, decided = votes.posterior @ loss, np.argmin(votes.shares @ loss, axis=1)
    regrets = risks - risks.min(axis=1, keepdims=True)
    # A decision is taken only if the votes stray so far as to hide its regret.
    hidden = regrets <= 2 * loss.sum(axis=0).max() * votes.stray[:, None]
    excess, bias = regrets[np.arange(len(risks)), decided], np.max(regrets * hidden, axis=1)
    name = tr("{problem}: risk above R*, k = {k}", problem=votes.problem.name, k=power(k))
    tolerance = Tolerance.of(0, LOCAL_TOLERANCE).at(problem.bayes_risk.value)
    return Reading(name, votes.mean(excess), tolerance, votes.mean(bias))
