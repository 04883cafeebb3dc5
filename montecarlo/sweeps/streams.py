"""Giving a user's rule a random stream of its own for each replicate, wherever it keeps one."""

import contextlib
import copy
import inspect
import pickle
import random
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from montecarlo.user_code import load_imports

GENERATORS = (np.random.Generator, np.random.RandomState, np.random.BitGenerator, random.Random)
SEEDS = ("seed", "random_state", "random_seed", "rng")

_shared_lock = threading.RLock()


def fresh(target: Any, settings: dict[str, Any], rng: np.random.Generator) -> Any:
    """A new object of the class, or a copy of the object, with every seed and generator renewed."""
    if not isinstance(target, type):
        return _renewed_copy(target, rng)
    seeds = _renewed(seeds_taken_by(target) | settings, rng)
    return _renewed_copy(target(**_renewed_copy(settings, rng) | seeds), rng, [*seeds.values()])


def _renewed_copy(original: Any, rng: np.random.Generator, new: Sequence[int] = ()) -> Any:
    """Seeds that are `new` stay, since what was drawn from them must still agree with them."""
    copies: dict[int, Any] = {}
    model = copy.deepcopy(original, copies)
    for part in copies.values():
        if isinstance(part, GENERATORS):
            _seed(part, rng)
        elif isinstance(own := part if type(part) is dict else getattr(part, "__dict__", 0), dict):
            inherited = {key: getattr(type(part), key) for key in SEEDS if hasattr(type(part), key)}
            seeds = inherited | own
            own.update({k: v for k, v in _renewed(seeds, rng).items() if seeds[k] not in new})
    return model


def seeds_taken_by(kind: type) -> dict[str, Any]:
    with contextlib.suppress(ValueError):  # a compiled class may have no signature
        return {k: p.default for k, p in inspect.signature(kind).parameters.items() if k in SEEDS}
    return {}


def _renewed(values: dict[str, Any], rng: np.random.Generator) -> dict[str, int]:
    """The user's own seed is added, so that two of them still give two runs."""
    return {
        key: (int(rng.integers(2**31)) + int(values[key] or 0)) % 2**31
        for key in SEEDS
        if _is_seed(key, values.get(key, ""))
    }


def _is_seed(key: str, value: Any) -> bool:
    if value is None:  # an `rng` may be waiting for a generator, where a number would not do
        return key != "rng"
    return isinstance(value, int | np.integer) and not isinstance(value, bool)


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
    """NumPy's, Python's, and any in the rule's class, its module, or a module that it imports."""
    kind = target if isinstance(target, type) else type(target)
    load_imports(module := getattr(getattr(kind, "fit", None), "__globals__", {}))
    spaces = [module, *map(vars, kind.__mro__)]
    spaces += [vars(value) for value in module.values() if inspect.ismodule(value)]
    spaces += [value.__globals__ for value in module.values() if inspect.isfunction(value)]
    distinct = {id(space): space for space in spaces if space is not vars(random)}.values()
    values = {id(v): v for space in distinct for v in list(space.values())}.values()
    found = [value for value in values if isinstance(value, GENERATORS)]
    return [np.random, random, *(g for g in found if not isinstance(g, random.SystemRandom))]


def _seed(generator: Any, rng: np.random.Generator) -> None:
    seed = int(rng.integers(2**32))
    bits = getattr(generator, "bit_generator", generator)
    if isinstance(bits, np.random.BitGenerator):
        new = type(bits)(seed)
        bits.__setstate__((new.state, new.seed_seq))  # type: ignore[attr-defined]
    else:
        generator.seed(seed)


def _state(generator: Any) -> Any:
    if hasattr(generator, "get_state"):
        return generator.get_state(legacy=False)
    if hasattr(generator, "getstate"):
        return generator.getstate()
    return copy.deepcopy(getattr(generator, "bit_generator", generator).__getstate__())


def _restore(generator: Any, state: Any) -> None:
    if hasattr(generator, "set_state"):
        generator.set_state(state)
    elif hasattr(generator, "setstate"):
        generator.setstate(state)
    else:
        getattr(generator, "bit_generator", generator).__setstate__(state)
