"""Progress that outlives a kill. It lies in a run's folder until the run has finished."""

import shutil
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from qnfl_qiskit.support.files import write_arrays

CHECKPOINT = "checkpoint"
SECONDS_BETWEEN_SAVES = 15.0


class Checkpoints:
    """Named sets of arrays in one run's folder, whose lock the caller holds."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / CHECKPOINT
        self._saved_at = time.monotonic()

    @property
    def is_due(self) -> bool:
        return time.monotonic() - self._saved_at >= SECONDS_BETWEEN_SAVES

    def save(self, name: str, **arrays: Any) -> None:
        self._path.mkdir(exist_ok=True)
        write_arrays(self._path / f"{name}.npz", **arrays)
        self._saved_at = time.monotonic()

    def load(self, prefix: str) -> Iterator[dict[str, np.ndarray]]:
        """Yield the sets in the order of their names. What is damaged is only computed again."""
        for file in sorted(self._path.glob(f"{prefix}*.npz")):
            try:
                with np.load(file) as archive:
                    arrays = dict(archive)
            except (BadZipFile, EOFError, ValueError):
                return
            yield arrays

    def clear(self) -> None:
        shutil.rmtree(self._path, ignore_errors=True)
