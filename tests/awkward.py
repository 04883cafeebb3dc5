"""Seeded awkward problems: what a user might bring, and no built-in claim was written on."""

import numpy as np
from scipy import stats
from scipy.stats import multivariate_normal as normal

from montecarlo.claims import FOR_A_WITNESS
from theory import Problem

DIMENSIONS = [1, 1, 1, 2, 2, 3, 5, 8, 12, 20, 30]
CLASSES = [2, 2, 2, 2, 3, 3, 4, 6, 10]


def gaussians(rng, c, d):
    """Of any shape, from almost the same to ten standard deviations apart."""
    step = rng.choice([0.05, 0.5, 2, 4, 7, 10.4])
    turn = np.linalg.qr(rng.normal(size=(d, d)))[0] if rng.random() < 0.5 else np.eye(d)
    spread = rng.choice([0, 0.3]) / d**0.5
    covs = [turn * np.exp(rng.normal(0, 2 * spread, d)) @ turn.T for _ in range(c)]
    across = rng.choice([0, 0.5]) * min(step, 1) / d**0.5
    means = [turn[:, 0] * step * i + across * rng.normal(size=d) for i in range(c)]
    return [normal(m, (v + v.T) / 2 if spread else 1) for m, v in zip(means, covs, strict=True)]


def clusters(rng, c, d):
    """Several Gaussians a class, of unlike sizes, far from the origin and in odd units."""
    unit, origin, reach = 10 ** rng.uniform(-4, 4), rng.choice([0, 1e3]), rng.choice([1, 3, 6])
    parts = 2 if c > 4 else 3

    def one():
        mean = origin + rng.normal(size=d) * reach / d**0.5
        return normal(unit * mean, (unit * np.exp(rng.normal(0, 1 / d))) ** 2)

    return [[(w, one()) for w in rng.dirichlet(np.ones(parts))] for _ in range(c)]


def slivers(rng, c, d):
    """Boxes in a row, each overlapping the next by a hair."""
    overlap = 10 ** rng.uniform(-6.3, -1)
    return [stats.uniform(np.r_[i * (1 - overlap), np.zeros(d - 1)]) for i in range(c)]


def disjoint(rng, c, d):
    gap, family = rng.choice([0, 1e-3, 5]), rng.choice(["uniform", "triang", "beta"])
    shapes = {"uniform": (), "triang": (0.3,), "beta": (2, 3)}[family]
    starts = [np.r_[i * (1 + gap), np.zeros(d - 1)] for i in range(c)]
    return [getattr(stats, family)(*shapes, loc=start) for start in starts]


def poles(rng, c, d):
    """On up to two coordinates; the others are uniform."""
    rest = np.ones(max(d - 2, 0))
    a, b = 10 ** rng.uniform(-1.2, 0.2, (2, c, min(d, 2)))
    if d <= 2 and rng.random() < 0.4:
        return [stats.gamma(a[i], loc=rng.choice([0, 0.5])) for i in range(c)]
    return [stats.beta(np.r_[a[i], rest], np.r_[b[i], rest]) for i in range(c)]


def heavy_tails(rng, c, d):
    family, shapes = [("cauchy", ()), ("t", (1.5,)), ("t", (3,)), ("pareto", (0.7,)),
                      ("lognorm", (1.5,)), ("laplace", ())][rng.integers(6)]  # fmt: skip
    step = 10 ** rng.uniform(-0.5, 3 if family == "cauchy" else 1)
    moved = np.arange(d) < rng.integers(1, 4)
    return [getattr(stats, family)(*shapes, loc=i * step * moved) for i in range(c)]


def flat(rng, c, d):
    return [stats.uniform(np.zeros(d))] * c


def mixed(rng, c, d):
    """Gaussians, boxes and Laplace coordinates together."""
    kinds = [lambda at: normal(at), lambda at: stats.uniform(at - 2, 4), stats.laplace]
    return [kinds[(i + d) % 3](rng.normal(size=d) * 1.5 / d**0.5) for i in range(c)]


KINDS = [
    gaussians,
    slivers,
    poles,
    heavy_tails,
    gaussians,
    clusters,
    disjoint,
    flat,
    mixed,
    gaussians,
]


def awkward_problem(seed):
    """A third of them have a rare class. The Bayes error is 0, or from 1e-7 to chance."""
    rng, kind = np.random.default_rng(seed), KINDS[seed % len(KINDS)]
    while True:
        c, d = int(rng.choice(CLASSES)), int(rng.choice(DIMENSIONS))
        priors = rng.dirichlet(np.full(c, rng.choice([2, 1e4])))
        if rng.random() < 1 / 3:
            priors[rng.integers(c)] = 10 ** rng.uniform(-7, -2)
        name = f"{seed} {kind.__name__} c={c} d={d}"
        problem = Problem.from_distributions(kind(rng, c, d), priors / priors.sum(), name)
        if kind is disjoint or problem.with_effort(FOR_A_WITNESS).bayes.value >= 1e-7:
            return problem
