"""The loss and its gradient from Aer's state vectors."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit_aer import AerSimulator
from qiskit_aer.library import SaveAmplitudesSquared

from qnfl_qiskit.backends.requests import Circuits
from qnfl_qiskit.circuits.lowering import LoweredCircuit
from qnfl_qiskit.compiling.native import for_aer, succeeded
from qnfl_qiskit.compiling.samples import SamplePair, loss_body, sample_pairs
from qnfl_qiskit.data.training_set import TrainingSet
from qnfl_qiskit.losses.objective import Objective
from qnfl_qiskit.losses.shifts import shift_gradient, shift_rows
from qnfl_qiskit.support.limits import require_memory

# Aer keeps a copy of the circuit for each row of angles, at some hundred bytes a gate.
_GATES_IN_ONE_RUN = 1_000_000
_REMEDY = "Use the exact backend."


class StatevectorLoss(Objective):
    """Runs each input's preparation, the ansatz and the output's preparation undone, on Aer.

    The fidelity is the probability of all zeros.
    """

    def __init__(
        self,
        data: TrainingSet,
        lowered: LoweredCircuit,
        aer_options: Mapping[str, Any] | None = None,
    ) -> None:
        pairs = cache(lambda: sample_pairs(data, fit=False))

        def round_trips(ansatz: QuantumCircuit) -> list[QuantumCircuit]:
            return [_round_trip(pair, ansatz) for pair in pairs()]

        self._run_with(lowered, len(data), aer_options, lambda: round_trips(lowered.shiftable))
        for circuit in self._shiftable:
            save = SaveAmplitudesSquared(circuit.num_qubits, [0], "fidelity")
            circuit.append(save, circuit.qubits)
        self.circuits = Circuits("loss", lambda: round_trips(lowered.circuit))

    def _run_with(
        self,
        lowered: LoweredCircuit,
        samples: int,
        aer_options: Mapping[str, Any] | None,
        build: Callable[[], list[QuantumCircuit]],
    ) -> None:
        gates = samples * len(lowered.targets)
        require_memory(600 * gates, f"Running {gates:,} gates on Aer", _REMEDY)
        self.ansatz, self._shiftable = lowered, build()
        self._simulator = AerSimulator(**{"method": "statevector", **(aer_options or {})})
        self._angles = list(lowered.shiftable.parameters)
        work = sum(len(each) * (1e-6 + 2e-9 * 2**each.num_qubits) for each in self._shiftable)
        self.step_seconds = 2 * len(self._angles) * work

    def value(self, parameters: np.ndarray) -> float:
        return float(self.values(parameters[None])[0])

    def values(self, rows: np.ndarray) -> np.ndarray:
        """Return the loss at each row of parameters."""
        return self._losses(np.array([self.ansatz.free_angles(row) for row in rows]))

    def value_and_gradient(self, parameters: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the loss and its gradient, with all shifts and samples in one batch."""
        angles = self.ansatz.free_angles(parameters)
        what = f"Parameter shift of {len(angles):,} angles"
        require_memory(40 * len(angles) ** 2, what, _REMEDY)
        losses = self._losses(np.vstack([angles, shift_rows(angles)]))
        return float(losses[0]), self.ansatz.pull_back(parameters, shift_gradient(losses[1:]))

    def _losses(self, rows: np.ndarray) -> np.ndarray:
        held = sum(len(each) + 2**each.num_qubits // 16 for each in self._shiftable)
        batch = max(1, _GATES_IN_ONE_RUN // held)
        batches = (rows[start : start + batch] for start in range(0, len(rows), batch))
        return np.concatenate([self._run(part) for part in batches])

    def _run(self, rows: np.ndarray) -> np.ndarray:
        binds = [dict(zip(self._angles, rows.T.tolist(), strict=True))] * len(self._shiftable)
        job = self._simulator.run(self._shiftable, shots=1, parameter_binds=binds)
        means = self._mean_losses(succeeded(job.result()).results)
        return np.broadcast_to(means, len(rows))  # an ansatz without parameters runs once

    def _mean_losses(self, runs: list[Any]) -> np.ndarray:
        """Aer's runs come sample after sample, with each one's rows together."""
        fidelities = [run.data.fidelity[0] for run in runs]
        return 1 - np.reshape(fidelities, (len(self._shiftable), -1)).mean(axis=0)


def _round_trip(pair: SamplePair, ansatz: QuantumCircuit) -> QuantumCircuit:
    return for_aer(loss_body(pair, ansatz).compose(pair.output_circuit.inverse()))
