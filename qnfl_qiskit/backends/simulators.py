"""Shots from Aer, with or without a device's noise, and from Qiskit's other simulators."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.providers import BackendV2
from qiskit.transpiler import Target
from qiskit_aer import AerSimulator
from qiskit_aer.backends.aerbackend import AerBackend

from qnfl_qiskit.backends.devices import is_snapshot, repetition_delay
from qnfl_qiskit.backends.noise import used_qubits, with_own_noise
from qnfl_qiskit.backends.runner import Runner, Task, outcomes_from_counts
from qnfl_qiskit.circuits.compiling import check_fits_device
from qnfl_qiskit.support.errors import InputError, RunError
from qnfl_qiskit.support.limits import require_memory
from qnfl_qiskit.support.seeds import Seed, stream

# Gates times amplitudes in one noisy job: about half an hour on one core.
MAX_NOISY_WORK = 5e11
MAX_NOISY_QUBITS = 20

_MAX_DENSITY_QUBITS = 13
_TYPICAL_SHOTS = 100
_AMPLITUDE_BYTES = 16
_SMALLER = "Use fewer qubits, a lower rank, overlap compute-uncompute, or aer_statevector."


@dataclass
class _Prepared:
    original: QuantumCircuit
    """Held so that its id stays its own."""
    circuit: QuantumCircuit
    simulator: BackendV2
    qubits: int


class SimulatorRunner(Runner):
    """Runs on one simulator as it is. Every call draws its own seeds from the run's."""

    def __init__(
        self, name: str, simulator: BackendV2, target: Target | None, noisy: bool, seed: Seed
    ) -> None:
        super().__init__(noisy)
        self._name = name
        self._simulator = simulator
        self._target = target
        self._rng = stream(seed, "shots")
        self._prepared: dict[int, _Prepared] = {}

    @property
    def target(self) -> Target | None:
        return self._target

    @property
    def repetition_delay(self) -> float:
        return repetition_delay(self._simulator)

    def check_size(self, qubits: int, gates: int = 1) -> None:
        self._check_job([(qubits, gates, 1)], _TYPICAL_SHOTS)

    def plan(self, circuits: Sequence[QuantumCircuit], *, jobs: int, shots: int) -> None:
        """Nothing is spent here, and each job is checked as it comes."""

    def _run(self, tasks: list[Task], shots: int) -> list[np.ndarray]:
        work = [(self._prepare(circuit), rows) for circuit, rows in tasks]
        self._check_job([(job.qubits, len(job.circuit), len(rows)) for job, rows in work], shots)
        outcomes = [self._simulate(prepared, rows, shots) for prepared, rows in work]
        self.jobs += 1
        self.shots += sum(each.size for each in outcomes)
        return outcomes

    def _prepare(self, original: QuantumCircuit) -> _Prepared:
        if id(original) not in self._prepared:
            if self._target is not None:
                check_fits_device(original, self._target)
            circuit, simulator = self._with_simulator(original)
            circuit.global_phase = 0  # Aer cannot bind a phase that depends on the angles
            qubits = len(used_qubits(circuit))
            self._prepared[id(original)] = _Prepared(original, circuit, simulator, qubits)
        return self._prepared[id(original)]

    def _with_simulator(self, circuit: QuantumCircuit) -> tuple[QuantumCircuit, BackendV2]:
        return circuit.copy(), self._simulator

    def _check_job(self, sizes: list[tuple[int, int, int]], shots: int) -> None:
        """Refuse a job, given the qubits, gates and rows of each circuit, that is too large."""
        qubits = max(size[0] for size in sizes)
        what = f"Simulating {qubits} qubits on {self._name}"
        if self.is_noisy and qubits > MAX_NOISY_QUBITS:
            raise InputError(
                f"{what} is past the limit of {MAX_NOISY_QUBITS} with noise. {_SMALLER}"
            )
        require_memory(_AMPLITUDE_BYTES * 2.0**qubits, what, _SMALLER)
        if not self.is_noisy:
            return
        work = sum(
            rows * gates * 2.0**width * (2.0**width if _use_density(width, shots) else shots)
            for width, gates, rows in sizes
        )
        if work > MAX_NOISY_WORK:
            raise InputError(
                f"{what}, with noise, is {work / MAX_NOISY_WORK:,.1f} times the limit for one job "
                f"(about half an hour of computing). {_SMALLER}"
            )

    def _simulate(self, prepared: _Prepared, rows: np.ndarray, shots: int) -> np.ndarray:
        circuit, simulator = prepared.circuit, prepared.simulator
        options: dict[str, Any] = {"shots": shots}
        is_aer = isinstance(simulator, AerBackend)
        if self.is_noisy and is_aer and simulator.options.get("method") == "automatic":
            dense = _use_density(prepared.qubits, shots)
            options["method"] = "density_matrix" if dense else "statevector"
        method = options.get("method", simulator.options.get("method"))
        # Aer seeds its trajectories with consecutive numbers, so rows of one call would share them.
        together = (
            is_aer and circuit.parameters and (not self.is_noisy or method == "density_matrix")
        )
        counts = []
        for batch in [rows] if together else rows[:, None]:
            options["seed_simulator"] = int(self._rng.integers(2**62 if is_aer else 2**31))
            if together:
                binds = dict(zip(circuit.parameters, batch.T.tolist(), strict=True))
                result = simulator.run(circuit, parameter_binds=[binds], **options).result()
            else:
                result = simulator.run(circuit.assign_parameters(batch[0]), **options).result()
            if not result.success:
                raise RunError(f"The simulation on {self._name} failed: {result.status}")
            counts += [experiment.data.counts for experiment in result.results]
        return np.array([outcomes_from_counts(each, self._rng) for each in counts])


class FakeDeviceRunner(SimulatorRunner):
    """Gives each circuit a simulator of its own, with the noise of the qubits it uses."""

    def __init__(self, name: str, device: BackendV2, options: dict[str, Any], seed: Seed) -> None:
        super().__init__(name, device, device.target, True, seed)
        self._options = options

    def _with_simulator(self, circuit: QuantumCircuit) -> tuple[QuantumCircuit, BackendV2]:
        small, noise = with_own_noise(circuit, self._target)
        return small, AerSimulator(**{**self._options, "noise_model": noise})


def open_simulator(
    name: str, device: BackendV2 | None, options: dict[str, Any], seed: Seed
) -> SimulatorRunner:
    if device is None:
        return SimulatorRunner(name, AerSimulator(**options), None, False, seed)
    if is_snapshot(device):
        return FakeDeviceRunner(name, device, options, seed)
    noisy = bool(device.coupling_map or device.options.get("noise_model"))
    runs_anything = not noisy and {"u", "cx"} <= set(device.operation_names)
    return SimulatorRunner(name, device, None if runs_anything else device.target, noisy, seed)


def _use_density(qubits: int, shots: int) -> bool:
    """A density matrix costs as much as 2^qubits trajectories, and serves any number of shots."""
    return qubits <= _MAX_DENSITY_QUBITS and 2**qubits <= max(4 * shots, 256)
