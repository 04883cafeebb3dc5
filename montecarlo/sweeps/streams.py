"""Giving a user's rule a random stream of its own for each replicate, wherever it keeps one."""

import contextlib
import copy
import inspect
import pickle
import random
import threading
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import numpy as np

GENERATORS = (np.random.Generator, np.random.RandomState, np.random.BitGenerator, random.Random)
SEEDS = ("seed", "random_state", "random_seed", "rng")

_shared_lock = threading.RLock()


def fresh(target: Any, settings: dict[str, Any], rng: np.random.Generator) -> Any:
    """A new object of the class, or a copy of the object, with every seed and generator renewed."""
    if isinstance(target, type):
        seeds = _renewed(_seeds_taken_by(target) | settings, rng)
        target = target(**_renewed_copy(settings, rng) | seeds)
    return _renewed_copy(target, rng)


def _renewed_copy(original: Any, rng: np.random.Generator) -> Any:
    copies: dict[int, Any] = {}
    model = copy.deepcopy(original, copies)
    for part in copies.values():
        if isinstance(part, GENERATORS):
            _seed(part, rng)
        elif isinstance(attributes := getattr(part, "__dict__", None), dict):
            attributes.update(_renewed(attributes, rng))
    return model


@cache
def _seeds_taken_by(kind: type) -> dict[str, Any]:
    with contextlib.suppress(ValueError):  # a compiled class may have no signature
        return {k: p.default for k, p in inspect.signature(kind).parameters.items() if k in SEEDS}
    return {}


def _renewed(values: dict[str, Any], rng: np.random.Generator) -> dict[str, int]:
    """The user's own seed is added, so that two of them still give two runs."""
    return {
        key: (int(rng.integers(2**31)) + int(values[key] or 0)) % 2**31
        for key in SEEDS
        if isinstance(values.get(key, ""), int | np.integer | None) and not _is_unset(key, values)
    }


def _is_unset(key: str, values: dict[str, Any]) -> bool:
    """An `rng` of None may be waiting for a generator, where a number would not do."""
    return key == "rng" and values[key] is None


@contextlib.contextmanager
def shared_seeded(target: Any, rng: np.random.Generator) -> Iterator[Callable[[], bool]]:
    """Seed the generators that the rule shares with the process, and give a test of whether it has
    drawn from them. One thread at a time has them, and they are then put back as they were."""
    with _shared_lock:
        generators = _shared(target)
        before = list(map(_state, generators))
        try:
            for generator in generators:
                _seed(generator, rng)
            seeded = pickle.dumps(list(map(_state, generators)))
            yield lambda: pickle.dumps(list(map(_state, generators))) != seeded
        finally:
            for generator, state in zip(generators, before, strict=True):
                _restore(generator, state)


def _shared(target: Any) -> list[Any]:
    """NumPy's, Python's, and any that stand in the rule's class or module."""
    kind = target if isinstance(target, type) else type(target)
    module = getattr(kind.fit, "__globals__", {})  # type: ignore[attr-defined]
    values = [*module.values(), *(value for each in kind.__mro__ for value in vars(each).values())]
    return [np.random, random, *(value for value in values if isinstance(value, GENERATORS))]


def _seed(generator: Any, rng: np.random.Generator) -> None:
    seed = int(rng.integers(2**32))
    bits = getattr(generator, "bit_generator", generator)
    if isinstance(bits, np.random.BitGenerator):
        bits.state = type(bits)(seed).state
    else:
        generator.seed(seed)


def _state(generator: Any) -> Any:
    if hasattr(generator, "get_state"):
        return generator.get_state(legacy=False)
    if hasattr(generator, "getstate"):
        return generator.getstate()
    return getattr(generator, "bit_generator", generator).state


def _restore(generator: Any, state: Any) -> None:
    if hasattr(generator, "set_state"):
        generator.set_state(state)
    elif hasattr(generator, "setstate"):
        generator.setstate(state)
    else:
        getattr(generator, "bit_generator", generator).state = state
