"""The loss, its gradient and the noise floor, from the shots of overlap circuits."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from qiskit import QuantumCircuit

from qnfl_qiskit.backends.runner import Runner, Task
from qnfl_qiskit.circuits.lowering import LoweredCircuit
from qnfl_qiskit.circuits.overlap import Estimate, estimate_loss, shot_fidelities
from qnfl_qiskit.circuits.synthesis import qubits_for
from qnfl_qiskit.compiling.native import binding_rows
from qnfl_qiskit.compiling.samples import SamplePair, floor_pair, loss_circuit, sample_pairs
from qnfl_qiskit.data.known_outputs import known_images
from qnfl_qiskit.data.training_set import TrainingSet
from qnfl_qiskit.engine.cpu.engine import unitary_of
from qnfl_qiskit.losses.shifts import shift_gradient, shift_rows
from qnfl_qiskit.methods.conditioned import fit_columns
from qnfl_qiskit.storage.identity import fingerprint
from qnfl_qiskit.support.limits import require_memory

ESTIMATE_SHOTS = 4096
NOISE_REMARK = (
    "The measurement cannot tell a perfect circuit from pure noise. Use more shots, or shorter "
    "circuits: a device's ansatz (--for-device), fewer qubits, or overlap compute-uncompute."
)

_PERFECT = 1e-4


@dataclass(frozen=True)
class Measurement:
    """A measured loss, beside the loss that a perfect circuit and pure noise would read."""

    loss: Estimate
    floor: Estimate
    chance: float

    @property
    def resolves(self) -> bool:
        """Whether the shots tell a perfect circuit from noise at all."""
        return self.chance - self.floor.value > 4 * self._stderr

    @property
    def at_floor(self) -> bool:
        return self.resolves and self.loss.value - self.floor.value <= 2 * self._stderr

    @property
    def _stderr(self) -> float:
        return math.hypot(self.loss.stderr, self.floor.stderr)


class ShotLoss:
    """Runs one overlap circuit for each sample. Every call is one job, with fresh shot noise.

    `shots` is the number for each circuit and row of angles.
    """

    def __init__(
        self,
        data: TrainingSet,
        ansatz: LoweredCircuit,
        runner: Runner,
        overlap: str,
        shots: int | None = None,
    ) -> None:
        self.data, self.ansatz, self.runner = data, ansatz, runner
        self.overlap, self.shots = overlap, shots or ESTIMATE_SHOTS
        width = data.system_qubits + qubits_for(max(data.geometry.ranks))
        qubits = {"compute-uncompute": width, "ancilla-swap": 2 * width + 1}.get(overlap, 2 * width)
        runner.check_size(qubits, len(ansatz.targets))
        gates = len(data) * (len(ansatz.targets) + 4 * 2**width)
        require_memory(2000 * gates, f"Building {gates:,} gates", "Use the exact backend.")

    @cached_property
    def pairs(self) -> list[SamplePair]:
        # Short circuits take time to find, and help only against noise.
        return sample_pairs(self.data, fit=self.runner.is_noisy)

    @property
    def circuits(self) -> list[QuantumCircuit]:
        """Each sample's compiled circuit, in the ansatz's own parameters."""
        return self.runner.compiled("loss", lambda: self._build(self.pairs, self.ansatz.circuit))

    @property
    def measured_circuits(self) -> int:
        """How many circuits `measure` runs. Without noise the floor is known to be 0."""
        return len(self.data) * (2 if self.runner.is_noisy else 1)

    def outcomes(self, rows: np.ndarray) -> list[np.ndarray]:
        """Return each sample's shots at each row of parameters."""
        return self.runner.run(_bound(self.circuits, self.ansatz.circuit, rows), self.shots)

    def estimate(self, parameters: np.ndarray) -> Estimate:
        return read_loss(self.circuits, self.outcomes(parameters), self.overlap)

    def value(self, parameters: np.ndarray) -> float:
        return self.estimate(parameters).value

    def values(self, rows: np.ndarray) -> np.ndarray:
        return self.losses_of(self.outcomes(rows))

    def losses_of(self, outcomes: Sequence[np.ndarray]) -> np.ndarray:
        """Return the loss at each row of `outcomes`."""
        fidelities = _fidelities(self.circuits, outcomes, self.overlap)
        return 1 - np.mean([sample.mean(axis=1) for sample in fidelities], axis=0)

    @cached_property
    def gradient_rows(self) -> int:
        """How many angle settings `value_and_gradient` runs."""
        return 1 + 2 * len(self.ansatz.free_angles(np.zeros(self.ansatz.num_parameters) + 0.5))

    def value_and_gradient(self, parameters: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the loss and its parameter-shift gradient."""
        ansatz = self.ansatz
        what = f"Parameter shift at {self.gradient_rows:,} angle settings"
        require_memory(40 * len(self.data) * self.gradient_rows**2, what, "Use spsa.")
        if ansatz.parameters_are_angles:
            losses = self.values(np.vstack([parameters, shift_rows(parameters)]))
            return float(losses[0]), shift_gradient(losses[1:])
        circuits = self.runner.compiled("shift", lambda: self._build(self.pairs, ansatz.shiftable))
        angles = ansatz.free_angles(parameters)
        tasks = _bound(circuits, ansatz.shiftable, np.vstack([angles, shift_rows(angles)]))
        losses = self.losses_of(self.runner.run(tasks, self.shots))
        return float(losses[0]), ansatz.pull_back(parameters, shift_gradient(losses[1:]))

    def measure(self, parameters: np.ndarray, shots: int) -> Measurement:
        """Measure the loss and the noise floor side by side, so that both meet the same device."""
        circuits = self.circuits
        floors = self._floor_circuits(parameters) if self.runner.is_noisy else []
        tasks = _bound([*circuits, *floors], self.ansatz.circuit, parameters)
        outcomes = self.runner.run(tasks, shots)
        loss = read_loss(circuits, outcomes[: len(circuits)], self.overlap)
        floor = Estimate(0.0, 0.0)
        if floors:
            floor = read_loss(floors, outcomes[len(circuits) :], self.overlap)
        chance = np.mean([2.0**-pair.input_circuit.num_qubits for pair in self.pairs])
        return Measurement(loss, floor, 1 - float(chance))

    def _floor_circuits(self, parameters: np.ndarray) -> list[QuantumCircuit]:
        """The same circuits, but with the ansatz's own outputs expected, so their loss is 0."""

        def build() -> list[QuantumCircuit]:
            unitary = unitary_of(self.ansatz, parameters)
            pairs = [floor_pair(pair, unitary) for pair in self.pairs]
            # Where the true outputs have shorter circuits, as a user's target gives them, these
            # would overstate the noise. The true circuits at angles that solve them do not.
            if _cnots(pairs) != _cnots(self.pairs):
                perfect = self._perfect_angles(parameters)
                if perfect is not None:
                    return self._build(self.pairs, self.ansatz.circuit.assign_parameters(perfect))
            return self._build(pairs, self.ansatz.circuit)

        return self.runner.compiled(f"floor-{fingerprint(parameters)}", build)

    def _perfect_angles(self, start: np.ndarray) -> np.ndarray | None:
        data, geometry = self.data, self.data.geometry
        images, groups = known_images(data), geometry.cluster_dimensions
        angles, _ = fit_columns(self.ansatz, geometry.basis, images, start, _PERFECT / 10, groups)
        return angles if data.loss_of(unitary_of(self.ansatz, angles)) <= _PERFECT else None

    def _build(self, pairs: Sequence[SamplePair], ansatz: QuantumCircuit) -> list[QuantumCircuit]:
        return [loss_circuit(pair, ansatz, self.overlap) for pair in pairs]


def read_loss(
    circuits: Sequence[QuantumCircuit], outcomes: Sequence[np.ndarray], overlap: str
) -> Estimate:
    """Return 1 minus the mean fidelity that these overlap circuits read."""
    return estimate_loss(_fidelities(circuits, outcomes, overlap), overlap)


def _fidelities(
    circuits: Sequence[QuantumCircuit], outcomes: Sequence[np.ndarray], overlap: str
) -> list[np.ndarray]:
    # Only the destructive swap needs its width, and it reads two bits for each compared qubit.
    return [
        shot_fidelities(shots, overlap, circuit.num_clbits // 2)
        for circuit, shots in zip(circuits, outcomes, strict=True)
    ]


def _cnots(pairs: Sequence[SamplePair]) -> list[int]:
    return [pair.output_circuit.num_nonlocal_gates() for pair in pairs]


def _bound(
    circuits: Sequence[QuantumCircuit], ansatz: QuantumCircuit, rows: np.ndarray
) -> list[Task]:
    return [(circuit, binding_rows(circuit, ansatz.parameters, rows)) for circuit in circuits]
