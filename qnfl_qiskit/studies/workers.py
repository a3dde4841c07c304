"""Where batches of trials run: in local worker processes, or on a Dask cluster."""

import gc
import os
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import Any, Protocol

from qnfl_qiskit.support.errors import InputError, RunError, notify
from qnfl_qiskit.support.progress import replace_closed_streams, say

_THREAD_POOLS = ("OMP", "OPENBLAS", "MKL", "RAYON")
_START_SECONDS = 2
_CONNECT_SECONDS = 10
_RECOUNT_SECONDS = 2


class WorkerDied(Exception):
    """The process that ran a batch ended without an answer."""


class Workers(Protocol):
    threads: int | None
    """The engine's threads in each worker, unless it has been started with the right number."""

    def capacity(self) -> int:
        """Return how many batches should be under way at once."""

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future: ...

    def result(self, future: Future) -> Any:
        """Return what a finished batch gave, or raise `WorkerDied`."""

    def close(self) -> None: ...


class LocalWorkers:
    """A pool of one process for each worker, so that a death costs only that worker's batch.

    Work that `seems_short` begins in this process. Workers take over if it outlasts their start.
    """

    threads: int | None = None

    def __init__(self, cores: int, trials: int, seems_short: bool) -> None:
        self._count = min(cores, trials)
        self._threads = cores // self._count
        self._start_at = time.monotonic() + _START_SECONDS * seems_short
        self._lifeline, self._held_end = Pipe(duplex=False)
        self._idle: list[Any] = []
        self._busy: dict[Future, Any] = {}

    def capacity(self) -> int:
        return self._count

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future:
        from loky import BrokenProcessPool

        future: Future = Future()
        if time.monotonic() < self._start_at:
            future.set_result(function(*arguments))
            return future
        pool = self._idle.pop() if self._idle else self._start()
        try:
            future = pool.submit(function, *arguments)
        except BrokenProcessPool as error:  # it died while idle
            future.set_exception(error)
        self._busy[future] = pool
        return future

    def result(self, future: Future) -> Any:
        from loky import BrokenProcessPool

        if (pool := self._busy.pop(future, None)) is None:
            return future.result()
        if isinstance(future.exception(), BrokenProcessPool):
            pool.shutdown(kill_workers=True)
            raise WorkerDied
        self._idle.append(pool)
        return future.result()

    def close(self) -> None:
        for pool in (*self._idle, *self._busy.values()):
            pool.shutdown(kill_workers=True)
        self._held_end.close()
        self._lifeline.close()

    def _start(self) -> Any:
        from loky import ProcessPoolExecutor

        limits = {f"{pool}_NUM_THREADS": "1" for pool in _THREAD_POOLS}
        limits |= {"NUMBA_NUM_THREADS": str(self._threads), "QISKIT_PARALLEL": "FALSE"}
        limits["PYTHONFAULTHANDLER"] = ""  # loky would report faults on a stream that may be closed
        replace_closed_streams()  # loky hands them on
        return ProcessPoolExecutor(1, initializer=_settle_in, initargs=[self._lifeline], env=limits)


class ClusterWorkers:
    """The workers of a Dask scheduler, which may come and go. Dask reruns what a dead one held."""

    threads: int | None = 1

    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise InputError(
                'A scheduler needs Dask: pip install ".[cluster]" in the source, on every machine.'
            ) from None
        self._address = address
        try:
            self._client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (ValueError, TypeError) as error:
            raise InputError(
                f"The scheduler's address {address!r} is not of the form tcp://HOST:PORT ({error})."
            ) from None
        except OSError:
            raise RunError(
                f"No Dask scheduler answers at {address}. Start one with `dask scheduler`, "
                "and give the address that it prints."
            ) from None
        self._executor = self._client.get_executor(pure=False)
        threads = self._count_workers()
        if not threads:
            say(f"Waiting for workers to join {address}.")
        elif max(threads) > 1:
            notify(
                "A Dask worker process runs one trial at a time. To use all cores, start them "
                "with `--nworkers N --nthreads 1`."
            )

    def capacity(self) -> int:
        if time.monotonic() > self._recount_at:
            self._count_workers()
        return 2 * max(self._count, 1)  # a second batch hides the network's delay

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future:
        try:
            return self._executor.submit(function, *arguments)
        except (OSError, RuntimeError) as error:
            raise self._lost(error) from None

    def result(self, future: Future) -> Any:
        from distributed import KilledWorker

        try:
            return future.result()
        except KilledWorker:
            raise WorkerDied from None
        except RunError:
            raise
        except (Exception, CancelledError) as error:
            raise self._lost(error) from None

    def close(self) -> None:
        self._client.close()

    def _count_workers(self) -> list[int]:
        try:
            threads = list(self._client.nthreads().values())
        except (OSError, RuntimeError) as error:
            raise self._lost(error) from None
        self._count, self._recount_at = len(threads), time.monotonic() + _RECOUNT_SECONDS
        return threads

    def _lost(self, error: BaseException) -> RunError:
        return RunError(
            f"The cluster at {self._address} failed ({type(error).__name__}: {error}). Check that "
            "the scheduler runs, and that it and all workers have qnfl-qiskit installed. "
            "The trials stored so far are safe, and the same command goes on from them."
        )


def available_cores() -> int:
    """Count the cores that this process may use, within a container's or a batch job's limits."""
    from loky import cpu_count

    return cpu_count()


def _settle_in(lifeline: Connection) -> None:
    # Ctrl-C reaches the whole process group, and it is for the parent to act on it.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, args=[lifeline], daemon=True).start()
    import qnfl_qiskit.studies.trials  # noqa: F401

    gc.freeze()  # or else each full collection walks through all of Qiskit and numba


def _exit_with_parent(lifeline: Connection) -> None:
    """Nothing is ever sent: the system closes the other end when the parent ends, however."""
    with suppress(EOFError, OSError):
        lifeline.recv_bytes()
    os._exit(1)
