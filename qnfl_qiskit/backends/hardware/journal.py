"""The record of every paid job, written so that a kill at any moment leaves it true.

device.json         the device and instance
circuits-KEY.qpy    compiled circuits
job-N.json          the request, its tag, its submits, and the ids and charges of their jobs
job-N-angles.npy    the request's angles, written before job-N.json
job-N-seats.npz     for a shared job, whose each line of outcomes is; also written before
job-N-outcomes.npy  every shot; the job is delivered once this file exists
"""

import json
import os
import re
import secrets
import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, fields
from functools import cached_property
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple, TypeVar
from zipfile import BadZipFile

import numpy as np
from qiskit import QuantumCircuit, __version__, qpy

from qnfl_qiskit.backends.hardware.provider import Destination
from qnfl_qiskit.backends.hardware.record import Record
from qnfl_qiskit.backends.jobs import ANGLE_TOLERANCE, AnyJob
from qnfl_qiskit.backends.packing.chip import PLACES_FILE
from qnfl_qiskit.backends.packing.seating import SharedJob
from qnfl_qiskit.data.io.circuit_files import parse_qpy, write_qpy
from qnfl_qiskit.support.errors import InputError
from qnfl_qiskit.support.files import write_array, write_arrays, write_json

JOURNAL = "journal"

_ALL = slice(None)
_RESTORE = "Restore it, or start again in another folder."

Stored = TypeVar("Stored", Record, Destination)


class _Seats(NamedTuple):
    """One demand's part of a shared job: its share of the time, and its lines of the outcomes."""

    record: Record
    share: float
    lines: np.ndarray
    table: np.ndarray


class Journal:
    """The journal of one run folder, whose lock the caller holds."""

    def __init__(self, folder: Path | None) -> None:
        """Without a folder it stays empty, for a runner that only compiles."""
        self.path = Path(folder or "") / JOURNAL
        self._is_kept = folder is not None
        files = self.path.glob("job-*.json") if self._is_kept else ()
        self.records = sorted((_read(Record, file) for file in files), key=attrgetter("number"))
        self.destination: Destination | None = None
        if self.records:  # until there is a job, any device will do
            self.destination = _read(Destination, self.path / "device.json")

    def set_destination(self, destination: Destination) -> None:
        self.destination = destination
        if self._is_kept:
            self.prepare()
            write_json(self.path / "device.json", asdict(destination))

    def prepare(self) -> None:
        """Make the folder. What an attempt left that sent nothing may be another device's."""
        self.path.mkdir(parents=True, exist_ok=True)
        # A study's trial has requests, and neither jobs nor a device of its own.
        if not self.records and (self.destination or not self.request_files()):
            for stale in (*self.path.glob("circuits-*.qpy"), self.path.parent / PLACES_FILE):
                stale.unlink(missing_ok=True)

    def request_files(self) -> list[Path]:
        return sorted(self.path.glob("request-*.npz")) if self._is_kept else []

    def read_circuits(self, key: str) -> list[QuantumCircuit] | None:
        file = self._circuits_file(key)
        if not file.exists():
            return None
        content = file.read_bytes()
        try:
            return parse_qpy(content, file.name)
        except InputError:
            # The header holds QPY's version, and then Qiskit's.
            ours = bytes([qpy.QPY_VERSION, *map(int, __version__.split(".")[:2])])
            if content[:6] == b"QISKIT" and content[6:9] > ours:
                raise _too_new(file, "Qiskit") from None
            raise _damaged(file) from None

    def write_circuits(self, key: str, circuits: list[QuantumCircuit]) -> None:
        write_qpy(self._circuits_file(key), circuits)

    def add(self, job: AnyJob, estimate: float) -> Record:
        """The record is saved with its first submit."""
        number = self.records[-1].number + 1 if self.records else 1
        request, angles = job.description
        record = Record(number, f"qnfl-{secrets.token_hex(8)}", request, estimate)
        self._file(record, "-outcomes.npy").unlink(missing_ok=True)
        write_array(self._file(record, "-angles.npy"), angles)
        self.records.append(record)
        return record

    def add_shared(self, job: SharedJob) -> Record:
        for demand in job.demands:
            demand.note()
        seats, record = self._seats, self.add(job, job.seconds)
        keys = [demand.key for demand in job.demands]
        write_arrays(
            self._file(record, "-seats.npz"), keys=keys, shares=job.shares, table=job.table
        )
        self._note_seats(record, seats)
        return record

    def seating(self, key: str) -> list[Record]:
        """Return the shared jobs that a demand has seats in."""
        return [seats.record for seats in self._seats.get(key, {}).values()]

    def seats_of(self, record: Record, key: str) -> tuple[float, np.ndarray, np.ndarray]:
        return self._seats[key][record.number][1:]

    def save(self, record: Record) -> None:
        write_json(self._file(record, ".json"), asdict(record))
        if os.name == "posix":  # or a power cut could undo the renaming, and lose the tag
            directory = os.open(self.path, os.O_RDONLY)
            try:
                os.fsync(directory)
            finally:
                os.close(directory)

    def holds(self, record: Record, job: AnyJob) -> bool:
        request, angles = job.description
        if record.request != request:
            return False
        with reading(self._file(record, "-angles.npy")) as file:
            return np.allclose(np.load(file), angles, rtol=0, atol=ANGLE_TOLERANCE)

    def is_delivered(self, record: Record) -> bool:
        return self._file(record, "-outcomes.npy").exists()

    def read_outcomes(self, record: Record, lines: np.ndarray | slice = _ALL) -> np.ndarray:
        remedy = "Delete that one file, and the results are fetched again at no cost."
        with reading(self._file(record, "-outcomes.npy"), remedy) as file:
            outcomes = np.array(np.load(file, mmap_mode="r")[lines], np.uint64)
        if record.shots_read is None:
            return outcomes
        read = np.c_[record.shots_read][lines]
        return np.ma.array(outcomes, mask=np.arange(outcomes.shape[1]) >= read)

    def write_outcomes(self, record: Record, rows: list[np.ndarray]) -> None:
        read = [len(row) for row in rows]
        if min(read) < max(read):
            record.shots_read = read
        if record.is_shared and not record.arrival:
            record.arrival = 1 + max(each.arrival or 0 for each in self.records)
        if record.shots_read or record.is_shared:
            self.save(record)
        shots = np.concatenate(rows)
        outcomes = np.zeros((len(rows), max(read)), np.min_scalar_type(shots.max()))
        outcomes[np.arange(max(read)) < np.c_[read]] = shots
        write_array(self._file(record, "-outcomes.npy"), outcomes)

    @cached_property
    def _seats(self) -> dict[str, dict[int, _Seats]]:
        seats: dict[str, dict[int, _Seats]] = defaultdict(dict)
        for record in filter(attrgetter("is_shared"), self.records):
            self._note_seats(record, seats)
        return seats

    def _note_seats(self, record: Record, seats: dict[str, dict[int, _Seats]]) -> None:
        with reading(self._file(record, "-seats.npz")) as file, np.load(file) as arrays:
            keys, shares, table = arrays["keys"], arrays["shares"], arrays["table"]
        ends = np.cumsum(np.bincount(table["demand"]))[:-1]
        own_lines = np.split(np.argsort(table["demand"], kind="stable"), ends)
        for key, share, lines in zip(keys.tolist(), shares.tolist(), own_lines, strict=True):
            seats[key][record.number] = _Seats(record, share, lines, table[lines])

    def _file(self, record: Record, ending: str) -> Path:
        return self.path / f"job-{record.number:04}{ending}"

    def _circuits_file(self, key: str) -> Path:
        readable = re.sub(r"[^A-Za-z0-9]+", "-", key)[:40]
        return self.path / f"circuits-{readable}-{zlib.crc32(key.encode()):08x}.qpy"


def _read(model: type[Stored], file: Path) -> Stored:
    with reading(file):
        content = dict(json.loads(file.read_bytes()))
        if "refused" in content:  # version 0.1 noted only whether its last submit left no job
            is_refused = content.pop("refused")
            content["submits"] = [content["limit"]] * (len(content["charges"]) or not is_refused)
        if content.keys() <= {each.name for each in fields(model)}:
            return model(**content)
    raise _too_new(file, "qnfl-qiskit")


@contextmanager
def reading(file: Path, remedy: str = _RESTORE) -> Iterator[Path]:
    try:
        yield file
    except (BadZipFile, FileNotFoundError, EOFError, KeyError, ValueError, TypeError):
        raise _damaged(file, remedy) from None


def _damaged(file: Path, remedy: str = _RESTORE) -> InputError:
    return InputError(f"{file} is missing or damaged, so nothing was sent. {remedy}")


def _too_new(file: Path, library: str) -> InputError:
    return InputError(
        f"{file} was written by a newer {library}, so nothing was sent. Upgrade {library} to the "
        "version in run.json, and the run resumes with all its results."
    )
