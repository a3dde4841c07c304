"""The counts of a run, kept with their circuits and angles."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction

from qnfl_qiskit.backends.requests import Answered, Circuits
from qnfl_qiskit.circuits.counts import Counts
from qnfl_qiskit.circuits.synthesis import flattened
from qnfl_qiskit.compiling.native import binding_rows
from qnfl_qiskit.data.io.circuit_files import parse_stored, survives_qpy, write_qpy
from qnfl_qiskit.support.display import Summary
from qnfl_qiskit.support.errors import InputError
from qnfl_qiskit.support.files import atomic_file

COUNTS_FILE, CIRCUITS_FILE = "counts.npz", "counts.qpy"


class Reading(NamedTuple):
    """Circuits that each ran at every row of `angles`, whose columns follow `parameters`."""

    circuits: Sequence[QuantumCircuit]
    parameters: Sequence[str]
    angles: np.ndarray
    counts: Sequence[Counts]


@dataclass(frozen=True, repr=False, eq=False)
class KeptCounts(Summary):
    """All that a run measured. Iterating gives each circuit as it ran, with Qiskit's counts.

    Attributes:
        readings: By the circuits' role: `loss`, `output`, `control`, `shift` or `floor-...`.
        inputs: Each input as it was prepared, system index by reference index.
        ansatz: The ansatz of the run that measured.
    """

    readings: Mapping[str, Reading]
    inputs: Sequence[np.ndarray] = ()
    ansatz: QuantumCircuit | None = None
    is_noisy: bool = True

    @classmethod
    def of(
        cls, answered: Answered, compiled: Callable[[Circuits], Sequence[QuantumCircuit]]
    ) -> "KeptCounts":
        by_role: dict[str, list] = {}
        for request, answer in answered:
            counts = iter(answer)
            for part in request.parts:
                own = [next(counts) for _ in compiled(part.circuits)]
                by_role.setdefault(part.circuits.name, []).append((part, own))
        readings = {}
        for role, jobs in by_role.items():
            parts, counts_by_job = zip(*jobs, strict=True)
            readings[role] = Reading(
                compiled(parts[0].circuits),
                [parameter.name for parameter in parts[0].parameters],
                np.vstack([part.rows for part in parts]),
                list(map(Counts.joined, zip(*counts_by_job, strict=True))),
            )
        return cls(readings)

    @property
    def shots(self) -> int:
        return sum(map(_shots, self.readings.values()))

    @property
    def side_by_side(self) -> int:
        """The most places of the chip that the circuits of one role ran on."""
        return max(map(_places, self.readings.values()), default=1)

    def __iter__(self) -> Iterator[tuple[QuantumCircuit, dict[str, int]]]:
        for reading in self.readings.values():
            for circuit, counts in zip(reading.circuits, reading.counts, strict=True):
                rows = binding_rows(circuit, reading.parameters, reading.angles)
                for number, row in enumerate(rows):
                    yield circuit.assign_parameters(row), counts.between(number, number + 1).named()

    def save(self, folder: Path) -> None:
        arrays = {f"input-{number}": each for number, each in enumerate(self.inputs)}
        roles, circuits = {}, [] if self.ansatz is None else [self.ansatz]
        for role, reading in self.readings.items():
            roles[role] = {
                "parameters": reading.parameters,
                "bits": [c.bits for c in reading.counts],
            }
            circuits += reading.circuits
            arrays[f"{role}-angles"] = reading.angles
            for number, counts in enumerate(reading.counts):
                places = () if counts.places is None else (counts.places,)
                table = np.array([counts.settings, counts.outcomes, counts.counts, *places], "u8")
                arrays[f"{role}-{number}"] = table.astype(np.min_scalar_type(table.max()))
        notes = {"roles": roles, "inputs": len(self.inputs), "is_noisy": self.is_noisy}
        write_qpy(folder / CIRCUITS_FILE, list(map(_storable, circuits)))
        with atomic_file(folder / COUNTS_FILE) as file:
            np.savez_compressed(file, notes=json.dumps(notes), **arrays)  # type: ignore[arg-type]

    @classmethod
    def load(cls, folder: Path) -> "KeptCounts | None":
        """Return None if the folder keeps no counts."""
        if not (folder / COUNTS_FILE).exists():
            return None
        try:
            return cls._read(folder)
        except Exception as error:  # zip, JSON and QPY each have their own ways to fail
            raise InputError(
                f"{folder / COUNTS_FILE} or {CIRCUITS_FILE} is damaged ({error}). Restore it, or "
                "repeat the run's command, which pays for nothing twice."
            ) from None

    @classmethod
    def _read(cls, folder: Path) -> "KeptCounts":
        circuits = parse_stored((folder / CIRCUITS_FILE).read_bytes(), CIRCUITS_FILE)
        with np.load(folder / COUNTS_FILE) as arrays:
            notes = json.loads(str(arrays["notes"]))
            total = sum(len(role["bits"]) for role in notes["roles"].values())
            upcoming, readings = iter(circuits[-total:]), {}
            for role, told in notes["roles"].items():
                counts = []
                for number, bits in enumerate(told["bits"]):
                    table = arrays[f"{role}-{number}"]
                    settings, _, shots, *places = table.astype(np.int64)
                    counts.append(Counts(settings, table[1].astype("u8"), shots, bits, *places))
                own = [next(upcoming) for _ in counts]
                readings[role] = Reading(own, told["parameters"], arrays[f"{role}-angles"], counts)
            inputs = [arrays[f"input-{number}"] for number in range(notes["inputs"])]
        ansatz = circuits[0] if len(circuits) > total else None
        return cls(readings, inputs, ansatz, notes["is_noisy"])

    def as_dict(self) -> dict[str, int]:
        return {role: _shots(reading) for role, reading in self.readings.items()}

    def _title(self) -> str:
        return f"The counts of {self.shots:,} shots"

    def _rows(self) -> Sequence[Sequence[str]]:
        return [
            ("role", "circuits", "settings", "shots"),
            *(
                (role, str(len(each.circuits)), f"{len(each.angles):,}", f"{_shots(each):,}")
                for role, each in self.readings.items()
            ),
        ]


def _shots(reading: Reading) -> int:
    return int(sum(each.counts.sum() for each in reading.counts))


def _places(reading: Reading) -> int:
    packed = [each.places for each in reading.counts if each.places is not None]
    return len(np.unique(np.concatenate(packed))) if packed else 1


def _storable(circuit: QuantumCircuit) -> QuantumCircuit:
    def is_plain(step: CircuitInstruction) -> bool:
        return step.is_standard_gate() or bool(step.clbits) or step.is_directive()

    survives = all(map(is_plain, circuit.data)) or survives_qpy(circuit)
    return circuit if survives else flattened(circuit, keep=is_plain)
