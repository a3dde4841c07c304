"""The record of every paid job, written so that a kill at any moment leaves it true.

device.json         the device and instance
circuits-KEY.qpy    compiled circuits
job-N.json          the request, its tag, and the ids and charges of its jobs
job-N-angles.npy    the request's angles, written before job-N.json
job-N-outcomes.npy  every shot; the job is delivered once this file exists
"""

import json
import os
import re
import secrets
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from qiskit import QuantumCircuit, qpy
from qiskit.exceptions import QiskitError

from qnfl_qiskit.backends.hardware.provider import Device
from qnfl_qiskit.data.io.circuit_files import write_qpy
from qnfl_qiskit.support.errors import InputError
from qnfl_qiskit.support.files import write_array, write_json

JOURNAL = "journal"


@dataclass
class Record:
    """One attempt at one request."""

    number: int
    tag: str
    request: dict[str, Any]
    estimate: float
    limit: int
    """The time limit that goes with the job, in seconds."""
    refused: bool = False
    """Whether the last submit is known to have left no job."""
    job_id: str | None = None
    charges: dict[str, float | None] = field(default_factory=dict)
    """Seconds for each job with this tag, doubles too; None until the figure is final."""
    failure: str | None = None

    @property
    def may_have_a_job(self) -> bool:
        return self.job_id is not None or not self.refused

    @property
    def committed_seconds(self) -> float:
        """The most that this can have cost."""
        charges = self.charges.values() or [0.0 if self.refused else None]
        return sum(self.limit if seconds is None else seconds for seconds in charges)

    @property
    def charged_seconds(self) -> float:
        """The charges that are known, with the estimate for a job whose figure is not final."""
        known = sum(seconds or 0.0 for seconds in self.charges.values())
        pending = self.job_id is not None and self.charges[self.job_id] is None
        return known + self.estimate * pending


class Journal:
    """The journal of one run folder, whose lock the caller holds."""

    def __init__(self, folder: Path | None) -> None:
        """Without a folder it stays empty, for a runner that only compiles."""
        self.path = Path(folder or "") / JOURNAL
        self.records: list[Record] = []
        for file in self.path.glob("job-*.json") if folder else ():
            with _reading(file):
                self.records.append(Record(**json.loads(file.read_bytes())))
        self.records.sort(key=lambda record: record.number)

    @property
    def committed_seconds(self) -> float:
        return sum(record.committed_seconds for record in self.records)

    @property
    def has_open_charges(self) -> bool:
        return any(None in record.charges.values() for record in self.records)

    def read_device(self) -> Device | None:
        """Return the device that jobs went to. Until there is a job, any device will do."""
        if not self.records:
            return None
        with _reading(self.path / "device.json") as file:
            return Device(**json.loads(file.read_bytes()))

    def write_device(self, device: Device) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        if not self.records:  # circuits of an attempt that sent nothing may be another device's
            for stale in self.path.glob("circuits-*.qpy"):
                stale.unlink()
        write_json(self.path / "device.json", asdict(device))

    def read_circuits(self, key: str) -> list[QuantumCircuit] | None:
        if not self._circuits_file(key).exists():
            return None
        with _reading(self._circuits_file(key)) as path, path.open("rb") as file:
            return qpy.load(file)

    def write_circuits(self, key: str, circuits: list[QuantumCircuit]) -> None:
        write_qpy(self._circuits_file(key), circuits)

    def add(
        self, request: dict[str, Any], angles: np.ndarray, estimate: float, limit: int
    ) -> Record:
        number = self.records[-1].number + 1 if self.records else 1
        record = Record(number, f"qnfl-{secrets.token_hex(8)}", request, estimate, limit)
        self._file(record, "-outcomes.npy").unlink(missing_ok=True)
        write_array(self._file(record, "-angles.npy"), angles)
        self.save(record)
        self.records.append(record)
        return record

    def save(self, record: Record) -> None:
        write_json(self._file(record, ".json"), asdict(record))
        if os.name == "posix":  # or a power cut could undo the renaming, and lose the tag
            directory = os.open(self.path, os.O_RDONLY)
            try:
                os.fsync(directory)
            finally:
                os.close(directory)

    def read_angles(self, record: Record) -> np.ndarray:
        with _reading(self._file(record, "-angles.npy")) as file:
            return np.load(file, allow_pickle=False)

    def is_delivered(self, record: Record) -> bool:
        return self._file(record, "-outcomes.npy").exists()

    def read_outcomes(self, record: Record) -> np.ndarray:
        remedy = "Delete that one file, and the results are fetched again at no cost."
        with _reading(self._file(record, "-outcomes.npy"), remedy) as file:
            return np.load(file, allow_pickle=False).astype(np.uint64)

    def write_outcomes(self, record: Record, outcomes: np.ndarray) -> None:
        narrow = outcomes.astype(np.min_scalar_type(outcomes.max()))
        write_array(self._file(record, "-outcomes.npy"), narrow)

    def _file(self, record: Record, ending: str) -> Path:
        return self.path / f"job-{record.number:04}{ending}"

    def _circuits_file(self, key: str) -> Path:
        readable = re.sub(r"[^A-Za-z0-9]+", "-", key)[:40]
        return self.path / f"circuits-{readable}-{zlib.crc32(key.encode()):08x}.qpy"


@contextmanager
def _reading(
    file: Path, remedy: str = "Restore it, or start again in another folder."
) -> Iterator[Path]:
    try:
        yield file
    except (FileNotFoundError, EOFError, ValueError, TypeError, QiskitError):
        raise InputError(f"{file} is missing or damaged, so nothing was sent. {remedy}") from None
