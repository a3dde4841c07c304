"""Compiling with numba, once for each installation."""

import pickle
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

from numba import njit
from numba.core import event
from numba.core.caching import IndexDataCacheFile
from numba.extending import register_jitable

from qnfl_qiskit.support.errors import notify
from qnfl_qiskit.support.progress import is_watched, say

_OPTIONS: Any = {"error_model": "numpy", "no_cfunc_wrapper": True}  # nothing is called from C
HELPER_OPTIONS: Any = _OPTIONS | {"_nrt": False}  # helpers allocate nothing, so count no references

helper = register_jitable(**HELPER_OPTIONS)
inlined = register_jitable(**HELPER_OPTIONS, forceinline=True)
contracted = register_jitable(**HELPER_OPTIONS, fastmath={"contract"})
"""A helper whose products and sums may fuse into multiply-adds."""

_kernels: list[Any] = []


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first use, and keep the result on disk wherever numba can write."""
    compiled: Any = njit(nogil=True, **_OPTIONS)(function)
    try:
        compiled.enable_caching()
        compiled._cache._cache_file.__class__ = _CheckedCacheFile
    except RuntimeError:
        _mention_no_cache()
    _kernels.append(compiled)
    return compiled


class _CheckedCacheFile(IndexDataCacheFile):
    """Takes a damaged file for a missing one, so that numba compiles and writes it again.

    Damaged machine code can load without an error and then crash, so it carries a checksum.
    """

    def _dump(self, content: object) -> bytes:
        pickled = super()._dump(content)
        return pickled + sha256(pickled).digest()

    def _load_data(self, name: str) -> Any:
        stored = Path(self._data_path(name)).read_bytes()
        return pickle.loads(stored) if sha256(stored[:-32]).digest() == stored[-32:] else None

    def _load_index(self) -> dict[Any, str]:
        with suppress(Exception):  # a damaged pickle can raise nearly anything
            return super()._load_index()
        return {}

    def save(self, key: object, data: object) -> None:
        try:
            super().save(key, data)
        except OSError:  # such as a full disk
            _mention_no_cache()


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
