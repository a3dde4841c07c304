"""Keeping the threads of BLAS, OpenMP and Qiskit from stalling the work."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

Value = TypeVar("Value")

_SMALLEST = 16  # below this dimension BLAS starts no threads anyway
_WORTH_THREADS = 2048

# Aer's threads meet after each gate. By default they spin while they wait, which on a busy machine
# takes the core from the thread that they wait for. OpenMP reads this when Aer is imported.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")

# A fork inherits the transpiler's thread pool without its threads, and would wait for them for
# ever. This is how Qiskit tells its own child processes to do without the pool.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: os.environ.update(QISKIT_IN_PARALLEL="TRUE"))


def one_blas_thread(dimension: int, beside_engine: bool = False) -> AbstractContextManager[Any]:
    """Limit BLAS while working on matrices of this size.

    Its threads spin after each product, which takes the cores from the engine's own, and while
    they wait for each other, which on a busy machine takes many times as long as the work.
    Only very large matrices repay that, and not while the engine is at work.
    """
    if dimension < _SMALLEST or (dimension >= _WORTH_THREADS and not beside_engine):
        return nullcontext()
    return blas_on_one_thread()


def blas_on_one_thread() -> AbstractContextManager[Any]:
    return _blas().limit(limits=1)


def on_threads(function: Callable[[Any], Value], items: Sequence[Any]) -> list[Value]:
    """Map on as many threads as the engine has. An error or Ctrl-C drops what has not begun."""
    import numba

    if (threads := min(len(items), numba.get_num_threads())) <= 1:
        return [function(item) for item in items]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(function, items))


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
