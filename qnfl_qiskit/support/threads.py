"""Keeping BLAS's threads out of the way."""

from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

_SMALLEST = 16  # below this dimension BLAS starts no threads anyway
_WORTH_THREADS = 512


def one_blas_thread(dimension: int, beside_engine: bool = False) -> AbstractContextManager[Any]:
    """Limit BLAS while working on matrices of this size.

    After each product its threads spin for a while, which takes the cores from the engine's own.
    Only large matrices repay that, and not while the engine is at work.
    """
    if dimension < _SMALLEST or (dimension >= _WORTH_THREADS and not beside_engine):
        return nullcontext()
    return _blas().limit(limits=1)


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
