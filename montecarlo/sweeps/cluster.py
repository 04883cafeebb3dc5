"""A Dask cluster as an executor, whose failures are told in plain words."""

import logging
import pickle
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Executor, Future
from contextlib import contextmanager
from typing import Any

lazy from distributed import Client, KilledWorker

from montecarlo.sweeps.rows import this_version
from montecarlo.user_code import RuleError, by_value
from theory import InputError, machine

log = logging.getLogger(__name__)
PATIENCE = 10  # seconds, for an answer, or before a cluster with no worker is remarked on
MOST_PATIENCE = 30  # and before it is given up, unless it starts workers on demand


class Cluster(Executor):
    def __init__(self, client: Any) -> None:
        self._client, self._executor = client, client.get_executor(pure=False)
        self._address = client.scheduler.address if client.scheduler else "that address"
        self._adaptive = getattr(client.cluster, "_adaptive", None) is not None
        self._staffed = self._looked = time.monotonic()
        self._warned = False

    def submit(self, function: Callable[..., Any], /, *args: Any, **_: Any) -> Future[Any]:
        """The work goes as bytes, so that the scheduler need not import what is in it."""
        return self._executor.submit(_run, by_value((function, args)), this_version())

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        if self._client.status == "running":
            self._executor.shutdown(wait=False)

    def check(self) -> None:
        """Fail if nobody is left to do the work."""
        if (now := time.monotonic()) < self._looked + 1:
            return
        self._looked = now
        if self._client.status != "running":
            raise InputError(f"lost the Dask scheduler at {self._address}")
        if self._client.nthreads():
            self._staffed, self._warned = now, False
        elif now > self._staffed + MOST_PATIENCE and not self._adaptive:
            raise InputError(f"the Dask scheduler at {self._address} has no workers")
        elif not self._warned:
            self._warned = True
            log.warning("The Dask scheduler at %s has no workers; waiting for one.", self._address)

    def result(self, task: Future[Any]) -> Any:
        try:
            return task.result()
        except KilledWorker:
            raise RuleError(
                "Dask's workers were killed again and again by this work: it may need more memory"
                " than they have, or a rule may be crashing them"
            ) from None
        except CancelledError, OSError:
            raise InputError(f"lost the Dask scheduler at {self._address}") from None
        except (ImportError, RuntimeError) as error:
            if not isinstance(error, ImportError) and "deserialization" not in str(error):
                raise
            raise InputError(
                f"the Dask cluster at {self._address} cannot load bayesgap: install it where the"
                " scheduler and the workers run"
            ) from None


def _run(work: bytes, version: str) -> Any:
    if version != this_version():
        raise InputError(f"a Dask worker has bayesgap {this_version()}, and this is {version}")
    machine.use_one_thread()
    try:
        function, args = pickle.loads(work)
    except (ImportError, AttributeError) as error:
        raise RuleError(
            f"a Dask worker cannot load your rule or problem ({error}): install its module there,"
            " or give the rule as FILE.py:NAME, which sends the code"
        ) from None
    return function(*args)


@contextmanager
def connected(scheduler: Any) -> Iterator[Any]:
    """A client, from an address or from a client."""
    if not isinstance(scheduler, str):
        yield scheduler
        return
    try:
        client = Client(scheduler, timeout=PATIENCE, set_as_default=False)
    except ImportError:
        raise InputError("a scheduler needs Dask: install bayesgap's `dask` extra") from None
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {scheduler}: {error}") from None
    with client:
        yield client
