"""Shots from Aer, or from a simulator object of the user's, run as it is."""

from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.providers import BackendV2
from qiskit.transpiler import Target

from qnfl_qiskit.backends.devices import is_aer
from qnfl_qiskit.backends.runner import Task, check_width, outcomes_from_counts
from qnfl_qiskit.backends.simulated.runner import SimulatedRunner
from qnfl_qiskit.backends.work import Work
from qnfl_qiskit.compiling.native import check_fits_device, circuit_cost
from qnfl_qiskit.support.errors import InputError, RunError
from qnfl_qiskit.support.limits import require_memory

# Gates times amplitudes in one noisy job: about ten minutes on one core.
MAX_NOISY_WORK = 3e11

_MAX_DENSITY_QUBITS = 13
# A trajectory's gate takes this many times as long, for each amplitude, as a density matrix's.
_TRAJECTORY_WEIGHT = 4
_AMPLITUDE_BYTES = 16
_SMALLER = "Use fewer qubits, a lower rank, overlap randomized, or aer_statevector."


class SimulatorRunner(SimulatedRunner):
    """Every call draws its own seeds from the run's, since a fixed seed repeats the shot noise."""

    def __init__(self, name: str, simulator: BackendV2, is_noisy: bool, work: Work) -> None:
        super().__init__(work)
        self._name = name
        self._simulator = simulator
        self._is_aer = is_aer(simulator)
        self._is_noisy = is_noisy
        self._target = simulator.target if is_noisy else None

    @property
    def target(self) -> Target | None:
        return self._target

    def check_size(self, qubits: int, gates: int = 1) -> None:
        check_width(qubits, self._name, self._target and self._target.num_qubits)
        self._check_job([(qubits, gates, 1)], shots=100)

    def _simulate(self, tasks: list[Task], shots: int) -> list[np.ndarray]:
        sizes = [(self._width(circuit), len(circuit), len(rows)) for circuit, rows in tasks]
        self._check_job(sizes, shots)
        return [
            self._sample(*task, size[0], shots) for task, size in zip(tasks, sizes, strict=True)
        ]

    def _width(self, circuit: QuantumCircuit) -> int:
        if self._target is None:
            return circuit.num_qubits
        check_fits_device(circuit, self._target)
        return circuit_cost(circuit, None).qubits

    def _check_job(self, sizes: list[tuple[int, int, int]], shots: int) -> None:
        """Refuse a job that is too large, given the qubits, gates and rows of each circuit."""
        qubits = max(size[0] for size in sizes)
        what = f"Simulating {qubits} qubits on {self._name}"
        require_memory(_AMPLITUDE_BYTES * 2.0**qubits, what, _SMALLER)
        work = sum(rows * gates * 2.0**n * _noisy_passes(n, shots) for n, gates, rows in sizes)
        if self._is_noisy and work > MAX_NOISY_WORK:
            raise InputError(
                f"{what} with noise is too large: one job would take over ten minutes. {_SMALLER}"
            )

    def _sample(
        self, circuit: QuantumCircuit, rows: np.ndarray, qubits: int, shots: int
    ) -> np.ndarray:
        simulator = self._simulator
        options: dict[str, Any] = {"shots": shots}
        method = simulator.options.get("method")
        if self._is_noisy and method == "automatic" and _noisy_passes(qubits, shots) == 2**qubits:
            method = options["method"] = "density_matrix"
        # Aer seeds its trajectories with consecutive numbers, so rows of one call would share them.
        apart = self._is_noisy and method != "density_matrix"
        together = self._is_aer and circuit.num_parameters > 0 and not apart
        counts = []
        for batch in [rows] if together else rows[:, None]:
            options["seed_simulator"] = int(self._rng.integers(2**62 if self._is_aer else 2**31))
            if together:
                binds = dict(zip(circuit.parameters, batch.T.tolist(), strict=True))
                result = simulator.run(circuit, parameter_binds=[binds], **options).result()
            else:
                result = simulator.run(circuit.assign_parameters(batch[0]), **options).result()
            if not result.success:
                raise RunError(f"The simulation on {self._name} failed: {result.status}")
            counts += [experiment.data.counts for experiment in result.results]
        return np.array([outcomes_from_counts(each, self._rng) for each in counts])


def _noisy_passes(qubits: int, shots: int) -> int:
    """Return the cost, in passes over a statevector, of a density matrix or of trajectories."""
    trajectories = _TRAJECTORY_WEIGHT * shots
    return min(2**qubits, trajectories) if qubits <= _MAX_DENSITY_QUBITS else trajectories
