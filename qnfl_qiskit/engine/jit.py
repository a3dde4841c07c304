"""Compiling with numba, once for each installation."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

from numba import njit

from qnfl_qiskit.support.errors import notify


def kernel(function: Callable[..., None]) -> Any:
    """Compile on first use, and keep the result on disk wherever numba can write."""
    compiler = partial(njit, nogil=True, error_model="numpy")
    try:
        return compiler(cache=True)(function)
    except RuntimeError:
        _mention_no_cache()
        return compiler()(function)


@cache
def _mention_no_cache() -> None:
    notify(
        "No folder for the compiled engine can be written, so every start compiles it again. "
        "Set NUMBA_CACHE_DIR to a folder of your own."
    )
