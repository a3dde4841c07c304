"""The loss and its gradient from Aer's state vectors, and Aer's check of a trained circuit."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction
from qiskit_aer import AerSimulator
from qiskit_aer.library import SaveAmplitudesSquared, SaveStatevector, SaveUnitary, SetStatevector

from qnfl_qiskit.circuits.compiling import for_aer, succeeded
from qnfl_qiskit.circuits.samples import SamplePair, loss_body, sample_pairs
from qnfl_qiskit.data.training_set import TrainingSet
from qnfl_qiskit.engine.cpu import Engine, unitary_of
from qnfl_qiskit.engine.lowering import LoweredCircuit
from qnfl_qiskit.support.limits import require_memory
from qnfl_qiskit.training.shifts import shift_gradient, shift_rows

# Aer keeps a copy of the circuit for each row of angles, at some hundred bytes a gate.
_GATES_IN_ONE_RUN = 1_000_000
# Gates times matrix entries: a fifth of a second.
_WHOLE_UNITARY_WORK = 1e8
_REMEDY = "Use the exact backend."


class StatevectorLoss:
    """Runs each input's preparation, the ansatz and the output's preparation undone, on Aer.

    The fidelity is the probability of all zeros.
    """

    def __init__(
        self,
        data: TrainingSet,
        lowered: LoweredCircuit,
        aer_options: Mapping[str, Any] | None = None,
    ) -> None:
        gates = len(data) * len(lowered.targets)
        require_memory(600 * gates, f"Running {gates:,} gates on Aer", _REMEDY)
        self._lowered = lowered
        self._simulator = AerSimulator(**{"method": "statevector", **(aer_options or {})})
        self._angles = list(lowered.shiftable.parameters)
        self._pairs = sample_pairs(data, fit=False)
        self._shiftable = [_round_trip(pair, lowered.shiftable) for pair in self._pairs]
        for circuit in self._shiftable:
            save = SaveAmplitudesSquared(circuit.num_qubits, [0], "fidelity")
            circuit.append(save, circuit.qubits)

    @cached_property
    def circuits(self) -> list[QuantumCircuit]:
        """Each sample's circuit, in the ansatz's own parameters."""
        return [_round_trip(pair, self._lowered.circuit) for pair in self._pairs]

    def value(self, parameters: np.ndarray) -> float:
        return float(self.values(parameters[None])[0])

    def values(self, rows: np.ndarray) -> np.ndarray:
        """Return the loss at each row of parameters."""
        return self._losses(np.array([self._lowered.free_angles(row) for row in rows]))

    def value_and_gradient(self, parameters: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the loss and its gradient, with all shifts and samples in one batch."""
        angles = self._lowered.free_angles(parameters)
        what = f"Parameter shift of {len(angles):,} angles"
        require_memory(40 * len(angles) ** 2, what, _REMEDY)
        losses = self._losses(np.vstack([angles, shift_rows(angles)]))
        return float(losses[0]), self._lowered.pull_back(parameters, shift_gradient(losses[1:]))

    def _losses(self, rows: np.ndarray) -> np.ndarray:
        batch = max(1, _GATES_IN_ONE_RUN // sum(map(len, self._shiftable)))
        batches = (rows[start : start + batch] for start in range(0, len(rows), batch))
        return 1 - np.concatenate([self._mean_fidelities(part) for part in batches])

    def _mean_fidelities(self, rows: np.ndarray) -> np.ndarray:
        binds = dict(zip(self._angles, rows.T.tolist(), strict=True))
        job = self._simulator.run(
            self._shiftable, shots=1, parameter_binds=[binds] * len(self._pairs)
        )
        fidelities = [run.data.fidelity[0] for run in succeeded(job.result()).results]
        means = np.reshape(fidelities, (len(self._pairs), -1)).mean(axis=0)
        return np.broadcast_to(means, len(rows))  # an ansatz without parameters runs once


@dataclass(frozen=True)
class AerCheck:
    """What Aer made of a trained circuit.

    `loss` is over the states that `covered` names. `difference` is the largest distance between
    what Aer and the exact engine make of one of them, global phase aside.
    """

    loss: float
    difference: float
    covered: str


def aer_check(data: TrainingSet, lowered: LoweredCircuit, parameters: np.ndarray) -> AerCheck:
    """Run the bound circuit on Aer once: on every sample if that is quick, else on a state.

    That state is the first input's leading Schmidt vector, which costs 1/d of the whole unitary.
    """
    circuit = for_aer(lowered.circuit.assign_parameters(parameters))
    inputs, outputs = data.input_matrices, data.output_matrices
    if len(circuit) * data.dimension**2 <= _WHOLE_UNITARY_WORK:
        covered = "all samples"
        circuit.append(SaveUnitary(circuit.num_qubits), circuit.qubits)
        result = succeeded(AerSimulator(method="unitary").run(circuit, shots=1).result())
        on_aer, exact = result.get_unitary().data, unitary_of(lowered, parameters)
        images = on_aer @ inputs
    else:
        covered = "one state of the first sample"
        turn = np.linalg.svd(inputs[0], full_matrices=False).Vh[:1].conj().T
        scale = np.linalg.norm(inputs[0] @ turn)
        inputs, outputs = inputs[:1] @ turn / scale, outputs[:1] @ turn / scale
        circuit.data.insert(0, CircuitInstruction(SetStatevector(inputs.ravel()), circuit.qubits))
        circuit.append(SaveStatevector(circuit.num_qubits), circuit.qubits)
        result = succeeded(AerSimulator(method="statevector").run(circuit, shots=1).result())
        on_aer = result.get_statevector().data[:, None]
        exact = Engine(lowered, inputs[0]).forward(parameters)
        images = on_aer[None]
    fidelities = np.abs(np.einsum("jsr,jsr->j", outputs.conj(), images)) ** 2
    phase = np.exp(1j * np.angle(np.vdot(exact, on_aer)))
    difference = np.linalg.norm(on_aer - phase * exact, axis=0).max()
    return AerCheck(float(1 - fidelities.mean()), float(difference), covered)


def _round_trip(pair: SamplePair, ansatz: QuantumCircuit) -> QuantumCircuit:
    return for_aer(loss_body(pair, ansatz).compose(pair.output_circuit.inverse()))
