"""Shots from a fake device: a snapshot's gates, edges and noise, simulated on this machine."""

import numpy as np
from qiskit import QuantumCircuit
from qiskit.providers import BackendV2
from qiskit.transpiler import Target

from qnfl_qiskit.backends.devices import repetition_delay
from qnfl_qiskit.backends.runner import Task, check_width
from qnfl_qiskit.backends.simulated.noisy_circuit import NoisyCircuit
from qnfl_qiskit.backends.simulated.runner import SimulatedRunner
from qnfl_qiskit.backends.timing import SECONDS_PER_JOB
from qnfl_qiskit.backends.twirling import Twirling
from qnfl_qiskit.backends.work import Work
from qnfl_qiskit.compiling.native import check_fits_device, circuit_cost
from qnfl_qiskit.support.errors import InputError
from qnfl_qiskit.support.limits import require_memory

MAX_NOISY_QUBITS = 17
MAX_NOISY_GATES = 50_000
# Multiplications in one job: about ten minutes on one core.
MAX_NOISY_WORK = 5e12

# A product, its two factors and their reordered copies.
_BYTES_PER_ENTRY = 5 * 8
_SMALLER = "Use fewer qubits or layers, a lower rank, overlap randomized, or aer_shots."


class DeviceModelRunner(SimulatedRunner):
    def __init__(self, device: BackendV2, twirling: Twirling, work: Work) -> None:
        super().__init__(work)
        self._device, self._twirling = device, twirling
        self._seconds = 0.0
        self._noisy: dict[int, NoisyCircuit] = {}
        self._durations: dict[int, tuple[QuantumCircuit, float]] = {}

    @property
    def target(self) -> Target:
        return self._device.target

    @property
    def repetition_delay(self) -> float:
        return repetition_delay(self._device)

    @property
    def device(self) -> str:
        return self._device.name

    @property
    def qpu_seconds(self) -> float:
        return self._seconds

    def check_size(self, qubits: int, gates: int = 1) -> None:
        check_width(qubits, self._device.name, self.target.num_qubits)
        if qubits > MAX_NOISY_QUBITS or gates > MAX_NOISY_GATES:
            raise InputError(
                f"The circuits need at least {qubits} qubits and {gates:,} gates, which is too "
                f"large to simulate with the noise of {self._device.name}. The limits are "
                f"{MAX_NOISY_QUBITS} qubits and {MAX_NOISY_GATES:,} gates. {_SMALLER}"
            )

    def _run(self, tasks: list[Task], shots: int) -> list[np.ndarray]:
        shots = self._twirling.rounded(shots)
        outcomes = super()._run(tasks, shots)
        self._seconds += SECONDS_PER_JOB + shots * sum(
            len(rows) * (self.repetition_delay + self._duration(circuit)) for circuit, rows in tasks
        )
        return outcomes

    def _duration(self, circuit: QuantumCircuit) -> float:
        if id(circuit) not in self._durations:
            self._durations[id(circuit)] = circuit, circuit_cost(circuit, self.target).duration
        return self._durations[id(circuit)][1]

    def _simulate(self, tasks: list[Task], shots: int) -> list[np.ndarray]:
        job = [(self._with_noise(circuit), rows) for circuit, rows in tasks]
        qubits = max(noisy.qubits for noisy, _ in job)
        what = f"Simulating {qubits} qubits with the noise of {self._device.name}"
        require_memory(_BYTES_PER_ENTRY * max(n.order.largest for n, _ in job), what, _SMALLER)
        if sum(noisy.order.work * len(rows) for noisy, rows in job) > MAX_NOISY_WORK:
            raise InputError(
                f"{what} is too large: one job would take over ten minutes. {_SMALLER}"
            )
        return [noisy.sample(rows, shots, self._rng) for noisy, rows in job]

    def _with_noise(self, circuit: QuantumCircuit) -> NoisyCircuit:
        # The entry holds on to its circuit, so the id stays that circuit's.
        if id(circuit) not in self._noisy:
            check_fits_device(circuit, self.target)
            self.check_size(circuit_cost(circuit, None).qubits, len(circuit))
            self._noisy[id(circuit)] = NoisyCircuit(circuit, self.target, self._twirling.gates)
        return self._noisy[id(circuit)]
