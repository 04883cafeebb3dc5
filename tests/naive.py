"""Slow, obvious twins of the kernels and rules."""

from collections import Counter
from itertools import combinations_with_replacement

import numpy as np
from scipy import stats


def nearest(x, queries, k):
    """The earlier of two equally near rows comes first."""
    return np.array([np.argsort(((x - q) ** 2).sum(axis=1), kind="stable")[:k] for q in queries])


def verdict(x, y, query, k, quorum=0):
    """For votes that cannot tie, or whose ties fall short of the quorum."""
    label, votes = Counter(y[nearest(x, [query], k)[0]].tolist()).most_common(1)[0]
    return label if votes >= quorum else -1


def wilson(x, y, k, quorum=0):
    others = (np.delete(np.arange(len(y)), i) for i in range(len(y)))
    return np.array([verdict(x[rest], y[rest], x[i], k, quorum) for i, rest in enumerate(others)])


def holdout(x, y, k, ratio, quorum=0):
    edited, reference = np.split(np.arange(len(y)), [round(len(y) / (1 + ratio))])
    return {i: verdict(x[reference], y[reference], x[i], k, quorum) for i in edited}


def multiedit(x, y, order, parts):
    judges = [order[(place + 1) % parts :: parts] for place in range(len(order))]
    return {i: verdict(x[rows], y[rows], x[i], 1) for i, rows in zip(order, judges, strict=True)}


def condense(x, y):
    store, grew = [0], True
    while grew:
        grew = False
        for i in range(len(y)):
            squares = ((x[store] - x[i]) ** 2).sum(axis=1)
            if i not in store and set(y[store][squares == squares.min()]) != {y[i]}:
                store, grew = sorted([*store, i]), True
    return store


def perceptron(signed, passes, batch, step=1.0, decay=0.0):
    a, updates = np.zeros(signed.shape[1]), 0
    for t in range(1, passes + 1):
        for group in [signed] if batch else signed[:, None]:
            if len(wrong := group[group @ a <= 0]):
                a, updates = a + step / t**decay * wrong.sum(axis=0), updates + 1
    return a, updates


def fewest_errors(x, y):
    """The count, over every cut along directions just either side of each pair's normal."""
    pairs = (x[:, None] - x).reshape(-1, 2)
    angles = np.arctan2(pairs[:, 0], -pairs[:, 1])
    fewest = len(y)
    for angle in np.r_[angles - 1e-7, angles + 1e-7]:
        along = x @ [np.cos(angle), np.sin(angle)]
        errors = np.sum((along > np.r_[-np.inf, along][:, None]) != y, axis=1)
        fewest = min(fewest, errors.min(), len(y) - errors.max())
    return fewest


def majority(eta, k):
    wins = np.zeros(len(eta))
    for votes in combinations_with_replacement(range(len(eta)), k):
        counts = np.bincount(votes, minlength=len(eta))
        leaders = counts == counts.max()
        wins += stats.multinomial.pmf(counts, k, eta) * leaders / leaders.sum()
    return wins


def independent_holdout(problem, n, k, m, rng):
    """A sample of n after m rounds, in which every point is judged by a fresh one of its own."""
    x, y = problem.sample(n, rng)
    for earlier in range(m):
        stays = []
        for point, label in zip(x, y, strict=True):
            judges = independent_holdout(problem, n, k, earlier, rng)
            stays.append(len(judges[1]) < k or verdict(*judges, point, k) == label)
        x, y = x[np.array(stays, bool)], y[np.array(stays, bool)]
    return x, y


def votes_of_all_tied(x, y, query, k, order=2, by_distance=False):
    """Each class's votes, when every point as near as the k-th has one."""
    distances = np.linalg.norm(x - query, order, axis=1)
    weights = 1.0 * (distances <= np.sort(distances)[k - 1])
    if by_distance:
        weights = weights * (distances == 0 if distances.min() == 0 else 1 / distances)
    return np.bincount(y, weights, y.max() + 1)
