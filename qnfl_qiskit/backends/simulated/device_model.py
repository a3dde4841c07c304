"""Shots from a fake device: a snapshot's gates, edges and noise, simulated on this machine."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from qiskit import QuantumCircuit
from qiskit.transpiler import Target

from qnfl_qiskit.backends.packing.chip import HOME
from qnfl_qiskit.backends.packing.demand import Demand
from qnfl_qiskit.backends.packing.limits import ChipLimits
from qnfl_qiskit.backends.packing.runner import ChipRunner
from qnfl_qiskit.backends.requests import Request
from qnfl_qiskit.backends.runner import Task, check_width
from qnfl_qiskit.backends.simulated.noise import GateNoise
from qnfl_qiskit.backends.simulated.noisy_circuit import NoisyCircuit, stretches
from qnfl_qiskit.backends.simulated.runner import SimulatedRunner
from qnfl_qiskit.backends.simulated.snapshot import Snapshot
from qnfl_qiskit.backends.timing import SECONDS_PER_JOB
from qnfl_qiskit.backends.twirling import Twirling
from qnfl_qiskit.backends.work import Work
from qnfl_qiskit.circuits.counts import Counts
from qnfl_qiskit.compiling.native import check_fits_device
from qnfl_qiskit.support.errors import InputError
from qnfl_qiskit.support.limits import require_memory
from qnfl_qiskit.support.progress import Progress

MAX_NOISY_QUBITS = 17
MAX_NOISY_GATES = 50_000
# Multiplications in one job: about ten minutes on one core.
MAX_NOISY_WORK = 5e12

# A product, its two factors and their reordered copies.
_BYTES_PER_ENTRY = 5 * 8
_SMALLER = "Use fewer qubits or layers, a lower rank, overlap randomized, or aer_shots."


class DeviceModelRunner(SimulatedRunner, ChipRunner):
    """Packs as the device would. The model has no crosstalk, so each place is simulated alone."""

    shared_jobs = 0

    def __init__(
        self, device: Snapshot, twirling: Twirling, limits: ChipLimits, work: Work
    ) -> None:
        super().__init__(work)
        self._device, self.twirling, self.limits = device, twirling, limits
        self._noise = GateNoise(device.target, twirling.gates)
        self._folder, self._progress, self._seconds = work.folder, work.progress, 0.0
        self._noisy: dict[tuple[int, int], NoisyCircuit] = {}

    @property
    def target(self) -> Target:
        return self._noise.target

    @property
    def repetition_delay(self) -> float:
        return self._device.repetition_delay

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

    def deliver(self, demands: Sequence[Demand], packs: bool) -> None:
        for job in self._jobs(demands, packs, self.target):
            tasks = [(seat.circuit, seat.angles) for seat in job.seats]
            places = [seat.place for seat in job.seats]
            simulate = partial(self._simulate, tasks, job.shots, places, runs=len(job.demands))
            outcomes = np.concatenate(self._replayed(tasks, job.shots, simulate))
            for demand, number in job.demands.items():
                is_own = job.table["demand"] == number
                demand.take(job.table[is_own], outcomes[is_own].astype(np.uint64))
                demand.jobs += 1
                demand.charges[self.shared_jobs] = job.shares[number] * job.seconds
            self._seconds += job.seconds
            self.shared_jobs += 1

    def _counts(self, request: Request) -> list[Counts]:
        if not self._packs(demand := self.demand(request)):
            return super()._counts(request)
        self.deliver([demand], packs=True)
        return self._accept(demand)

    def _count_as(self, jobs: int) -> None:
        self._seconds -= SECONDS_PER_JOB * (self.jobs - jobs)
        super()._count_as(jobs)

    def _run(self, tasks: list[Task], shots: int) -> list[np.ndarray]:
        shots = self.twirling.rounded(shots)
        outcomes = super()._run(tasks, shots)
        self._seconds += SECONDS_PER_JOB + shots * sum(
            len(rows) * (self.repetition_delay + self.chip.cost(circuit).duration)
            for circuit, rows in tasks
        )
        return outcomes

    def _simulate(
        self, tasks: list[Task], shots: int, places: Sequence[int] = (), runs: int = 1
    ) -> list[np.ndarray]:
        """The limit on work holds for each of the runs that share the job."""
        outcomes, work = [], 0.0
        show = None if runs > 1 and self._progress is not False else False
        with Progress("simulating", len(tasks), show, "circuit") as bar:
            for number, (circuit, rows) in enumerate(tasks):
                # A study's circuits are too many to keep.
                noisy = self._with_noise(circuit, places[number] if places else HOME, runs == 1)
                what = f"Simulating {noisy.qubits} qubits with the noise of {self._device.name}"
                require_memory(_BYTES_PER_ENTRY * noisy.order.largest, what, _SMALLER)
                # Those to come are taken to be like those so far, so that a refusal is quick.
                work += noisy.order.work * len(stretches(rows))
                if work / (number + 1) * len(tasks) > runs * MAX_NOISY_WORK:
                    raise InputError(
                        f"{what} is too large: one job would take over ten minutes. {_SMALLER}"
                    )
                outcomes.append(noisy.sample(rows, shots, self._rng))
                bar.advance()
        return outcomes

    def _with_noise(self, circuit: QuantumCircuit, place: int, keep: bool) -> NoisyCircuit:
        # The entry holds on to its circuit, so the id stays that circuit's.
        if (noisy := self._noisy.get((id(circuit), place))) is None:
            if place == HOME:
                check_fits_device(circuit, self.target)
            self.check_size(self.chip.cost(circuit).qubits, len(circuit))
            moves = None if place == HOME else self.chip.moves(circuit, place)
            noisy = NoisyCircuit(circuit, self._noise, moves)
        if keep:
            self._noisy[id(circuit), place] = noisy
        return noisy
