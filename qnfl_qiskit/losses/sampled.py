"""The loss, its gradient and the noise floor, from the counts of overlap circuits."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from qiskit import QuantumCircuit

from qnfl_qiskit.backends.requests import Batch, Circuits, Part, Plan, Request, ask
from qnfl_qiskit.circuits.counts import Counts, Estimate
from qnfl_qiskit.circuits.lowering import LoweredCircuit
from qnfl_qiskit.circuits.outcomes import OutcomeModel
from qnfl_qiskit.circuits.overlap import OverlapTest
from qnfl_qiskit.circuits.randomized import RANDOMIZED
from qnfl_qiskit.compiling.samples import SamplePair, floor_pair, loss_circuit
from qnfl_qiskit.data.training_set import TrainingSet
from qnfl_qiskit.engine.choice import unitary_of
from qnfl_qiskit.engine.column_fit import fit_columns
from qnfl_qiskit.losses.objective import Measurement
from qnfl_qiskit.losses.on_shots import Evidence, OnShots
from qnfl_qiskit.losses.shifts import shift_gradient, shift_rows
from qnfl_qiskit.storage.identity import fingerprint
from qnfl_qiskit.support.limits import require_memory

_PERFECT = 1e-4
_SETTINGS = 16


class SampledLoss(OnShots):
    """One overlap circuit for each sample. Every call asks for one job."""

    def __init__(
        self,
        data: TrainingSet,
        ansatz: LoweredCircuit,
        test: OverlapTest,
        is_noisy: bool,
        shots: int | None = None,
        as_written: bool = False,
    ) -> None:
        super().__init__(data, ansatz, is_noisy, shots, as_written)
        self.test, self.overlap, self.probing = test, test.name, test.probing
        size = test.qubits(self.width), len(ansatz.targets)
        self.circuits = Circuits("loss", lambda: self._circuits_of(self.pairs), *size)
        self._shiftable = Circuits(
            "shift", lambda: self._build(self.pairs, ansatz.shiftable), *size
        )

    @property
    def measured_circuits(self) -> int:
        """How many circuits `measure` runs. Without noise the floor is known to be 0."""
        return len(self.data) * (2 if self.is_noisy else 1)

    @cached_property
    def gradient_rows(self) -> int:
        """How many angle settings `value_and_gradient` runs."""
        return 1 + 2 * len(self.ansatz.free_angles(np.zeros(self.ansatz.num_parameters) + 0.5))

    def usual_settings(self) -> int:
        return max(4, math.ceil(_SETTINGS / len(self.data)))

    def draw(self, count: int, angles: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The first setting is the present angles, which gives the history its losses."""
        return np.vstack([angles, rng.uniform(0, 2 * np.pi, (count - 1, len(angles)))])

    def loss_in(self, evidence: Evidence, angles: np.ndarray) -> float:
        return float(self._losses(evidence.counts)[0])

    def counts(self, rows: np.ndarray, shots: int | None = None) -> list[Counts]:
        """Return each sample's counts at each row of parameters."""
        return self._ask([self.circuits], self.ansatz.circuit, rows, shots)

    def estimate(self, parameters: np.ndarray) -> Estimate:
        return self.test.estimate(self.counts(parameters))

    def values(self, rows: np.ndarray, shots: int | None = None) -> np.ndarray:
        return self._losses(self.counts(rows, shots))

    def value_and_gradient(
        self, parameters: np.ndarray, shots: int | None = None
    ) -> tuple[float, np.ndarray]:
        """Return the loss and its parameter-shift gradient."""
        ansatz = self.ansatz
        what = f"Parameter shift at {self.gradient_rows:,} angle settings"
        require_memory(40 * len(self.data) * self.gradient_rows**2, what, "Use spsa.")
        if ansatz.parameters_are_angles:
            losses = self.values(np.vstack([parameters, shift_rows(parameters)]), shots)
            return float(losses[0]), shift_gradient(losses[1:])
        angles = ansatz.free_angles(parameters)
        rows = np.vstack([angles, shift_rows(angles)])
        losses = self._losses(self._ask([self._shiftable], ansatz.shiftable, rows, shots))
        return float(losses[0]), ansatz.pull_back(parameters, shift_gradient(losses[1:]))

    def plan_measurement(self, parameters: np.ndarray) -> Plan:
        return Plan(self.circuits, [Batch(1, self.measured_circuits, self.shots)])

    def measure(self, parameters: np.ndarray, shots: int | None = None) -> Measurement:
        """Measure the loss and the noise floor side by side, so that both meet the same device."""
        floors = Circuits(f"floor-{fingerprint(parameters)}", lambda: self._floors(parameters))
        circuits = [self.circuits, floors] if self.is_noisy else [self.circuits]
        counts = self._ask(circuits, self.ansatz.circuit, parameters, shots)
        of_loss, of_floor = counts[: len(self.data)], counts[len(self.data) :]
        floor = self.test.estimate(of_floor) if of_floor else Estimate(0.0, 0.0)
        return Measurement(self.test.estimate(of_loss), floor, self.pure_noise)

    def better_overlap(self, to_train: bool) -> str | None:
        is_too_large = to_train and self.data.geometry.unknowns > self.probing.max_unknowns
        return RANDOMIZED if is_too_large else None

    def _losses(self, counts: Sequence[Counts]) -> np.ndarray:
        return self.test.losses(counts)

    def _ask(
        self, circuits: list[Circuits], ansatz: QuantumCircuit, rows: np.ndarray, shots: int | None
    ) -> list[Counts]:
        parts = [Part(each, ansatz.parameters, np.atleast_2d(rows)) for each in circuits]
        return ask(Request(parts, shots or self.shots))

    def _floors(self, parameters: np.ndarray) -> list[QuantumCircuit]:
        """The same circuits, but with the ansatz's own outputs expected, so their loss is 0."""
        unitary = unitary_of(self.ansatz, parameters)
        pairs = [floor_pair(pair, unitary) for pair in self.pairs]
        # Where the true outputs have shorter circuits, as a user's target gives them, these
        # would overstate the noise. The true circuits at angles that solve them do not.
        if _cnots(pairs) != _cnots(self.pairs):
            best = self._best_angles(parameters)
            if self.data.loss_of(unitary_of(self.ansatz, best)) <= _PERFECT:
                return self._bound_at(best)
        return self._build(pairs, self.ansatz.circuit)

    def _best_angles(self, start: np.ndarray) -> np.ndarray:
        geometry, outputs = self.data.geometry, self.data.known_outputs
        groups = geometry.cluster_dimensions
        return fit_columns(self.ansatz, geometry.basis, outputs, start, _PERFECT / 10, groups)[0]

    def _bound_at(self, angles: np.ndarray) -> list[QuantumCircuit]:
        return self._build(self.pairs, self.ansatz.circuit.assign_parameters(angles))

    def _circuits_of(self, pairs: Sequence[SamplePair]) -> list[QuantumCircuit]:
        return self._build(pairs, self.ansatz.circuit)

    def _part(self, circuits: Circuits, settings: np.ndarray) -> Part:
        return Part(circuits, self.ansatz.circuit.parameters, settings)

    def _evidence(
        self, inputs: Sequence[np.ndarray], rows: np.ndarray, counts: Sequence[Counts]
    ) -> Evidence:
        return Evidence(inputs, rows, counts, self._model, self.is_noisy)

    def _model(
        self, inputs: np.ndarray, settings: np.ndarray, rows: np.ndarray, bits: int
    ) -> OutcomeModel:
        probes = np.array([self.engine.apply(angles).output for angles in settings])[rows] @ inputs
        return self.test.model(probes.mT.reshape(len(rows), -1), bits)

    def _build(self, pairs: Sequence[SamplePair], ansatz: QuantumCircuit) -> list[QuantumCircuit]:
        return [loss_circuit(pair, ansatz, self.test) for pair in pairs]


def _cnots(pairs: Sequence[SamplePair]) -> list[int]:
    return [pair.output_circuit.num_nonlocal_gates() for pair in pairs]
