"""The one path to a paid device: replay what the journal holds, and pay only for the rest."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from qiskit import QuantumCircuit
from qiskit.transpiler import Target

from qnfl_qiskit.backends.hardware import jobs as requests
from qnfl_qiskit.backends.hardware.courier import SIGN_IN_PAUSES, Courier
from qnfl_qiskit.backends.hardware.jobs import Job
from qnfl_qiskit.backends.hardware.journal import Journal, Record
from qnfl_qiskit.backends.hardware.provider import Device, Provider
from qnfl_qiskit.backends.hardware.spending import (
    OPEN_CHARGES,
    Declined,
    Quote,
    estimate_seconds,
    spent_seconds,
)
from qnfl_qiskit.backends.requests import Circuits, Plan
from qnfl_qiskit.backends.runner import Runner, Task, check_width
from qnfl_qiskit.backends.work import Work
from qnfl_qiskit.compiling.native import check_fits_device, circuit_cost
from qnfl_qiskit.storage.identity import fingerprint
from qnfl_qiskit.support.display import counted
from qnfl_qiskit.support.errors import InputError, RunError, check_nonnegative
from qnfl_qiskit.support.files import read_array, write_array
from qnfl_qiskit.support.progress import say

# A job that hits its time limit is paid for and lost, so the limit is well above the estimate.
_LIMIT_FACTOR = 4
_LIMIT_MARGIN = 10
_LONGEST_JOB_SECONDS = 3 * 3600


@dataclass
class _Outlook:
    """The circuits of a planned run, and the runner's counts once it will have ended."""

    circuits: Sequence[QuantumCircuit]
    jobs: int
    shots: int


class HardwareRunner(Runner):
    """Contacts the provider only when the journal lacks something.

    After `announce`, a request that the journal cannot answer is refused while the journal holds
    results that were not used, since the run has then left the path that was paid for. Without a
    plan, such a request is a new job under the same cap.
    """

    def __init__(self, provider: Provider, work: Work, usual_cap: float) -> None:
        super().__init__()
        cap, shared = work.wallet.max_qpu_seconds, work.wallet.shared_folder
        self._cap = check_nonnegative("max_qpu_seconds", usual_cap if cap is None else cap)
        self._provider = provider
        self._folder = work.folder
        self._wallet = work.wallet
        self._journal = Journal(work.folder)
        self._courier = Courier(
            provider, self._journal, _silence if work.progress is False else say
        )
        self._spent_by_others = (
            0.0 if shared is None else spent_seconds(shared) - self._journal.committed_seconds
        )
        self._last_outcomes: list[np.ndarray] = []
        self._used: frozenset[int] = frozenset()
        self._device = self._journal.read_device()
        self._connected = False
        self._outlook: _Outlook | None = None
        self._approved = False

    @property
    def target(self) -> Target:
        self._connect()
        return self._courier.patiently(self._provider.target)

    @property
    def repetition_delay(self) -> float:
        return self._known_device().repetition_delay

    @property
    def qpu_seconds(self) -> float:
        return sum(record.charged_seconds for record in self._journal.records)

    def check_size(self, qubits: int, gates: int = 1) -> None:
        device = self._known_device()
        check_width(qubits, device.name, device.qubits)

    def announce(self, plan: Plan | None) -> None:
        assert plan is not None
        circuits, jobs = self.compiled(plan.circuits), _jobs_of(plan)
        self._outlook = _Outlook(circuits, self.jobs + jobs, self.shots + plan.shots)
        self._approved = False
        if not self._unused:  # or else only if, and when, the journal runs out
            self._approve(circuits, jobs, plan.shots)

    def quote(self, plan: Plan) -> Quote | None:
        """Price the jobs of a plan that have not been sent, if there are any. This sends none."""
        sent = [record.request for record in self._unused if record.may_have_a_job]
        jobs = _jobs_of(plan) - len(sent)
        shots = plan.shots - sum(each["shots"] * sum(n for n, _ in each["rows"]) for each in sent)
        return self._quote(self.compiled(plan.circuits), jobs, shots) if jobs > 0 else None

    def settle(self) -> None:
        self._connect()
        self._courier.settle(self._journal.records)

    def close(self) -> None:
        if self._connected:
            self._provider.close()

    def _compile(self, unbuilt: Circuits) -> list[QuantumCircuit]:
        if self._folder is None:
            return super()._compile(unbuilt)
        stored = self._journal.read_circuits(unbuilt.name)
        if stored is None:
            self._journal.write_circuits(unbuilt.name, super()._compile(unbuilt))
            return self._compile(unbuilt)  # read back, exactly as a resume will
        return stored

    def _pin(self, angles: np.ndarray) -> np.ndarray:
        """Keep them before the job that uses them is sent, so that a resume asks for the same."""
        assert self._folder is not None
        path = self._folder / f"fit-{fingerprint(*self._last_outcomes)}.npy"
        if not path.exists():
            write_array(path, angles)
        return read_array(path)

    def _run(self, tasks: list[Task], shots: int) -> list[np.ndarray]:
        max_rows = self._known_device().max_rows
        rounds = [
            requests.split_rows(tasks, share, max_rows, self._provider.twirls(share))
            for share in requests.split_shots(shots)
        ]
        ahead = [request for each in rounds for request in each]
        before = self._used, self.jobs, self.shots
        try:
            parts = [np.vstack([self._deliver(ahead) for _ in each]) for each in rounds]
        except BaseException:  # the call may be repeated, and must then find its finished jobs
            self._used, self.jobs, self.shots = before
            raise
        ends = np.cumsum([len(rows) for _, rows in tasks])
        self._last_outcomes = np.split(np.hstack(parts), ends[:-1])
        return self._last_outcomes

    @property
    def _unused(self) -> list[Record]:
        records = self._journal.records
        return [each for each in records if each.failure is None and each.number not in self._used]

    @property
    def _spent_seconds(self) -> float:
        return self._spent_by_others + self._journal.committed_seconds

    def _deliver(self, ahead: list[Job]) -> np.ndarray:
        """Return the outcomes of the first of a call's remaining requests, and take it off."""
        request = ahead[0]
        description, angles = request.describe()
        record = self._recorded(description, angles)
        if record is None or not self._journal.is_delivered(record):
            with self._keeping_results():
                self._connect()
                if record is None or not (record.job_id or self._courier.locate(record)):
                    record = self._submit(ahead, record, description, angles)
                self._courier.collect(record, request)
        outcomes = self._journal.read_outcomes(record)
        self._used |= {record.number}
        self._count_job([outcomes])
        ahead.pop(0)
        return outcomes

    @contextmanager
    def _keeping_results(self) -> Iterator[None]:
        try:
            yield
        except (RunError, InputError) as error:
            if any(record.may_have_a_job for record in self._journal.records):
                kept = f"All results so far are kept in {self._folder}, where the run can resume."
                error.args = (f"{error} {kept}",)
            raise

    def _recorded(self, description: dict, angles: np.ndarray) -> Record | None:
        for record in self._unused:
            if record.request == description and np.allclose(
                self._journal.read_angles(record), angles, rtol=0, atol=requests.ANGLE_TOLERANCE
            ):
                return record
        paid = [record for record in self._unused if record.may_have_a_job]
        if paid and self._outlook is not None:
            raise InputError(
                f"This run asks for other circuits, angles or shots than job {paid[0].number} in "
                f"{self._journal.path}. Nothing was sent, and its results are kept. Resume with "
                "the same settings and the library versions in run.json, or use another folder."
            )
        return None

    def _submit(
        self, ahead: list[Job], record: Record | None, description: dict, angles: np.ndarray
    ) -> Record:
        request = ahead[0]
        circuits = [circuit for each in ahead for circuit, _ in each.tasks]
        for circuit in circuits:
            check_fits_device(circuit, self.target)
        if record is not None:  # its submit never arrived
            record.refused = True
            self._journal.save(record)
        jobs, shots = len(ahead), sum(each.rows * each.shots for each in ahead)
        if self._approved:
            self._check_cost(self._quote(circuits, jobs, shots))
        elif self._outlook is None:
            self._approve(circuits, jobs, shots)
        else:
            outlook = self._outlook
            jobs, shots = (
                max(jobs, outlook.jobs - self.jobs),
                max(shots, outlook.shots - self.shots),
            )
            self._approve(outlook.circuits, jobs, shots)

        own = [circuit for circuit, _ in request.tasks]
        estimate = self._estimate(own, 1, request.rows * request.shots)
        limit = self._time_limit(description, estimate)
        if record is None:
            record = self._journal.add(description, angles, estimate, limit)
        else:
            record.limit, record.refused = limit, False
            self._journal.save(record)
        self._courier.send(record, request)
        return record

    def _time_limit(self, description: dict, estimate: float) -> int:
        left = math.floor(self._cap - self._spent_seconds)
        failed_before = any(r.failure and r.request == description for r in self._journal.records)
        wanted = (
            left
            if failed_before
            else math.ceil(_LIMIT_FACTOR * estimate + _LIMIT_MARGIN + self._overrun())
        )
        return min(wanted, left, _LONGEST_JOB_SECONDS)

    def _approve(self, circuits: Sequence[QuantumCircuit], jobs: int, shots: int) -> None:
        if self._folder is None:
            raise InputError("A run on a real device needs a folder for its journal. Give out.")
        plan, confirm = self._quote(circuits, jobs, shots), self._wallet.confirm
        is_asked = self._wallet.shared_folder is None
        if is_asked:
            say(repr(plan))
        self._check_cost(plan)
        if is_asked and confirm is not None and not confirm(plan):
            raise Declined("The plan was not confirmed, so nothing was sent.")
        self._approved = True

    def _quote(self, circuits: Sequence[QuantumCircuit], jobs: int, shots: int) -> Quote:
        self.settle()
        device = self._known_device()
        return Quote(
            device.name,
            device.instance,
            device.plan,
            jobs,
            shots,
            self._estimate(circuits, jobs, shots) + jobs * self._overrun(),
            self._spent_seconds,
            self._cap,
            str(self._folder),
            min(circuit_cost(circuit, self.target).success for circuit in circuits),
        )

    def _check_cost(self, plan: Quote) -> None:
        # Time limits are whole seconds.
        needed = math.ceil(plan.spent_seconds + math.ceil(plan.seconds))
        if math.ceil(plan.seconds) > self._cap - plan.spent_seconds:
            spent = f", with {plan.spent_seconds:,.1f} s spent" if plan.spent_seconds else ""
            raise InputError(
                f"{plan.shots:,} shots in {counted(plan.jobs, 'job')} need about "
                f"{plan.seconds:,.1f} s on {plan.device}, and max_qpu_seconds is {self._cap:g}"
                f"{spent}. They were not sent. Ask for fewer shots, or raise "
                f"max_qpu_seconds (--max-qpu-seconds) to {needed:,} or more."
                + (f" {OPEN_CHARGES}" if self._journal.has_open_charges else "")
            )
        quota = self._courier.patiently(self._provider.seconds_left)
        if plan.seconds > quota:
            raise RunError(
                f"The instance {plan.instance} has {quota:,.0f} s of its quota left, and the jobs "
                f"to come need about {plan.seconds:,.1f} s. They were not sent. Run the "
                "same command when the quota is renewed, or name another instance."
            )

    def _estimate(self, circuits: Sequence[QuantumCircuit], jobs: int, shots: int) -> float:
        return estimate_seconds(
            circuits, self.target, jobs=jobs, shots=shots, repetition_delay=self.repetition_delay
        )

    def _overrun(self) -> float:
        """Return how far finished jobs were charged above their estimates, on average.

        Expecting the same again keeps a job from being sent with a limit that it cannot meet.
        """
        overruns = [
            charge - record.estimate
            for record in self._journal.records
            if record.failure is None and (charge := record.charges.get(str(record.job_id)))
        ]
        return max(0.0, sum(overruns) / len(overruns)) if overruns else 0.0

    def _known_device(self) -> Device:
        return self._device or self._connect()

    def _connect(self) -> Device:
        earlier = self._device
        if self._connected and earlier is not None:
            return earlier
        device = self._courier.patiently(lambda: self._provider.connect(earlier), SIGN_IN_PAUSES)
        in_flight = any(
            r.may_have_a_job and not self._journal.is_delivered(r) for r in self._unused
        )
        if earlier is not None and earlier.instance_id != device.instance_id and in_flight:
            raise InputError(
                f"A job of this run is still open on the instance {earlier.instance}, and "
                f"{device.instance} cannot see it. Nothing was sent. Name the first instance."
            )
        if self._folder is not None:
            self._journal.write_device(device)
        self._device, self._connected = device, True
        return device


def _jobs_of(plan: Plan) -> int:
    return max(plan.jobs, math.ceil(plan.shots / requests.MAX_EXECUTIONS))


def _silence(message: str) -> None:
    pass
