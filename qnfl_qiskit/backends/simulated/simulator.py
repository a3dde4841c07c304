"""Shots from Aer, or from a simulator object of the user's, run as it is."""

from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.providers import BackendV2
from qiskit.transpiler import Target

from qnfl_qiskit.backends.devices import is_aer
from qnfl_qiskit.backends.requests import Request
from qnfl_qiskit.backends.runner import Task, check_width, outcomes_from_counts
from qnfl_qiskit.backends.simulated.runner import SimulatedRunner
from qnfl_qiskit.backends.work import Work
from qnfl_qiskit.circuits.counts import Counts
from qnfl_qiskit.compiling.native import check_fits_device, circuit_cost
from qnfl_qiskit.support.errors import InputError, RunError
from qnfl_qiskit.support.limits import require_memory

# Gates times amplitudes in one noisy job: about ten minutes on one core.
MAX_NOISY_WORK = 3e11

_MAX_DENSITY_QUBITS = 13
# A trajectory's gate takes this many times as long, for each amplitude, as a density matrix's.
_TRAJECTORY_WEIGHT = 4
_AMPLITUDE_BYTES = 16
_PROBABILITIES_AT_ONCE = 2**21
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

    def _many_counts(self, request: Request, rows: int) -> list[Counts]:
        """Without noise, draw the counts from Aer's probabilities, and no single shots."""
        if self._is_noisy or not self._is_aer:
            return super()._many_counts(request, rows)
        tasks, shots = self._checked(self._tasks(request)), request.shots

        def draw() -> list[np.ndarray]:
            return [self._count_table(*task, shots) for task in tasks]

        tables = [each.astype(np.int64) for each in self._replayed(tasks, shots, draw)]
        self.jobs, self.shots = self.jobs + 1, self.shots + rows * shots
        return [
            Counts(settings, outcomes.astype(np.uint64), counts, circuit.num_clbits)
            for (settings, outcomes, counts), (circuit, _) in zip(tables, tasks, strict=True)
        ]

    def _count_table(self, circuit: QuantumCircuit, rows: np.ndarray, shots: int) -> np.ndarray:
        """Return the row, the outcome and the count of all that was drawn, as three arrays."""
        probe, tables = _saving_probabilities(circuit), []
        at_once = max(1, _PROBABILITIES_AT_ONCE >> circuit.num_clbits)
        for start in range(0, len(rows), at_once):
            batch = rows[start : start + at_once]
            saved = np.array([e.data.probabilities for e in self._execute(probe, batch, shots=1)])
            chances = saved / saved.sum(axis=1, keepdims=True)
            drawn = self._rng.multinomial(shots, chances, size=len(batch))
            settings, outcomes = drawn.nonzero()
            tables.append([start + settings, outcomes, drawn[settings, outcomes]])
        return np.hstack(tables)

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
            results = self._execute(circuit, batch if together else batch[0], **options)
            counts += [each.data.counts for each in results]
        return np.array([outcomes_from_counts(each, self._rng) for each in counts])

    def _execute(self, circuit: QuantumCircuit, angles: np.ndarray, **options: Any) -> list[Any]:
        """Run at one row of angles, or on Aer at several. Rows without angles give one result."""
        if angles.ndim == 2 and angles.size:
            binds = dict(zip(circuit.parameters, angles.T.tolist(), strict=True))
            result = self._simulator.run(circuit, parameter_binds=[binds], **options).result()
        else:
            bound = circuit.assign_parameters(angles.ravel())
            result = self._simulator.run(bound, **options).result()
        if not result.success:
            raise RunError(f"The simulation on {self._name} failed: {result.status}")
        return result.results


def _saving_probabilities(circuit: QuantumCircuit) -> QuantumCircuit:
    """Replace the measurements, which come last and fill each bit, with Aer's instruction."""
    from qiskit_aer.library import SaveProbabilities

    read = {step.clbits[0]: step.qubits[0] for step in circuit.data if step.name == "measure"}
    probe = circuit.remove_final_measurements(inplace=False)
    probe.append(SaveProbabilities(len(read)), [read[bit] for bit in circuit.clbits])
    return probe


def _noisy_passes(qubits: int, shots: int) -> int:
    """Return the cost, in passes over a statevector, of a density matrix or of trajectories."""
    trajectories = _TRAJECTORY_WEIGHT * shots
    return min(2**qubits, trajectories) if qubits <= _MAX_DENSITY_QUBITS else trajectories
