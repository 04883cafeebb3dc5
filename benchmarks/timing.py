"""Interleaved timing, and tables."""

import statistics
import time
from functools import partial
from timeit import timeit


def seconds(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def interleaved(contestants, rounds=3):
    """Each contestant's times, taken in turn so that a slow moment is shared among them."""
    times = {name: [] for name in contestants}
    for _ in range(rounds):
        for name, work in contestants.items():
            times[name].append(seconds(work))
    return times


def medians(contestants, rounds=3):
    """Median times, after one run of each to warm up."""
    times = interleaved(contestants, rounds + 1)
    return {name: statistics.median(taken[1:]) for name, taken in times.items()}


def in_bursts(contestants, rounds=5, burst=0.05):
    """Median times of a call that is brief. Each turn is a burst of calls, or the first would pay
    for the cache that the last contestant spoilt and the threads that it left spinning."""
    calls = {name: 1 + int(burst / taken) for name, taken in medians(contestants, 1).items()}
    times = interleaved(
        {
            name: partial(timeit, work, "gc.enable()", number=calls[name])
            for name, work in contestants.items()
        },
        rounds,
    )
    return {name: statistics.median(taken) / calls[name] for name, taken in times.items()}


def header(*columns):
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells):
    shown = (figure(cell) if isinstance(cell, float) else str(cell) for cell in cells)
    print("| " + " | ".join(shown) + " |", flush=True)


def figure(value):
    return f"{float(f'{value:.3g}'):,.0f}" if value >= 100 else f"{value:.3g}"
