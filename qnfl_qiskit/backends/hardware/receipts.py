"""What a run keeps in order to ask for the same again, and to find its shots in shared jobs.

journal/request-N.npz  a request that went into shared jobs, with the key of its seats there
fit-HASH.npy           angles that were fitted to an answer
"""

import json
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from qiskit import QuantumCircuit

from qnfl_qiskit.backends.hardware.journal import Journal, reading
from qnfl_qiskit.backends.jobs import ANGLE_TOLERANCE
from qnfl_qiskit.backends.packing.demand import Demand
from qnfl_qiskit.backends.requests import Request
from qnfl_qiskit.circuits.counts import Counts
from qnfl_qiskit.storage.identity import digest, fingerprint
from qnfl_qiskit.support.errors import InputError
from qnfl_qiskit.support.files import read_array, write_array, write_arrays


class _Receipt(NamedTuple):
    key: str
    request: str
    angles: np.ndarray


class Receipts:
    """One run's. `jobs` is the journal of its shared jobs: its own, or its study's."""

    def __init__(self, own: Journal, jobs: Journal) -> None:
        self._own, self._jobs, self._folder = own, jobs, own.path.parent
        self._unused = [_read(file) for file in own.request_files()]
        self._count = len(self._unused)
        self.last_answer: Sequence[np.ndarray] = ()

    def circuits(self, name: str, compile: Callable[[], list]) -> list[QuantumCircuit]:
        if (stored := self._own.read_circuits(name)) is None:
            self._own.write_circuits(name, compile())
            return self.circuits(name, compile)  # read back, exactly as a resume will
        return stored

    def pin(self, angles: np.ndarray) -> np.ndarray:
        """Keep them before the job that uses them is sent, so that a resume asks for the same."""
        path = self._folder / f"fit-{fingerprint(*self.last_answer)}.npy"
        if not path.exists():
            write_array(path, angles)
        return read_array(path)

    def identify(self, demand: Demand, request: Request) -> bool:
        """Give the demand its key, and return whether it was made before."""
        shapes = [rows.shape for _, rows in demand.tasks]
        words = json.dumps([[part.circuits.name for part in request.parts], shapes, demand.shots])
        angles = np.concatenate([rows.ravel() for _, rows in demand.tasks])
        for receipt in self._unused:
            if receipt.request == words and np.allclose(receipt.angles, angles, 0, ANGLE_TOLERANCE):
                demand.key = receipt.key
                return True
        demand.key = digest([self._folder.name, self._count, words, fingerprint(angles)])
        demand.note = partial(self._write, _Receipt(demand.key, words, angles))
        return False

    def use(self, demand: Demand, counts: list[Counts]) -> None:
        """Note that the demand has had its answer, which is given only once."""
        self.last_answer = [np.stack([each.outcomes, each.counts]) for each in counts]
        self._unused = [each for each in self._unused if each.key != demand.key]

    def refuse_departure(self) -> None:
        """Refuse new work while shots that were paid for have not been asked for."""
        records = (record for each in self._unused for record in self._jobs.seating(each.key))
        if paid := next((record for record in records if record.is_live), None):
            raise departure(paid.number, self._jobs.path)

    def _write(self, receipt: _Receipt) -> None:
        if all(each.key != receipt.key for each in self._unused):
            file = self._own.path / f"request-{self._count + 1:04}.npz"
            write_arrays(file, **receipt._asdict())
            self._count += 1
            self._unused.append(receipt)


def departure(job: int, journal: Path) -> InputError:
    return InputError(
        f"This run asks for other circuits, angles or shots than job {job} in {journal}. "
        "Nothing was sent, and its results are kept. Resume with the same settings and the "
        "library versions in run.json, or use another folder."
    )


def _read(file: Path) -> _Receipt:
    with reading(file), np.load(file) as arrays:
        return _Receipt(str(arrays["key"]), str(arrays["request"]), arrays["angles"])
