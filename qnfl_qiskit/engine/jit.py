"""Compiling with numba, once for each installation."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

from numba import njit
from numba.core import event

from qnfl_qiskit.support.errors import notify
from qnfl_qiskit.support.progress import is_watched, say

_kernels: list[Any] = []


def kernel(function: Callable[..., None]) -> Any:
    """Compile on first use, and keep the result on disk wherever numba can write."""
    compiler = partial(njit, nogil=True, error_model="numpy")
    try:
        _kernels.append(compiler(cache=True)(function))
    except RuntimeError:
        _mention_no_cache()
        _kernels.append(compiler()(function))
    return _kernels[-1]


@cache
def _mention_no_cache() -> None:
    notify(
        "No folder for the compiled engine can be written, so every start compiles it again. "
        "Set NUMBA_CACHE_DIR to a folder of your own."
    )


class _CompilingNote(event.Listener):
    """Explains the pause when numba finds none of our kernels in its cache."""

    has_spoken = False

    def on_start(self, compiling: event.Event) -> None:
        if compiling.data["dispatcher"] in _kernels and not self.has_spoken and is_watched():
            self.has_spoken = True
            say("Compiling the engine. This takes some seconds, and only on first use.")

    def on_end(self, compiling: event.Event) -> None:
        pass


event.register("numba:compile", _CompilingNote())
