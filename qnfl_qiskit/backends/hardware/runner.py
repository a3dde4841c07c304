"""The one path to a paid device: replay what the journal holds, and pay only for the rest."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
from qiskit import QuantumCircuit
from qiskit.transpiler import Target

from qnfl_qiskit.backends.hardware.connection import Connection
from qnfl_qiskit.backends.hardware.courier import FAULT_PAUSES, Courier
from qnfl_qiskit.backends.hardware.jobs import Job, Load, split_rows, split_shots
from qnfl_qiskit.backends.hardware.journal import Record
from qnfl_qiskit.backends.hardware.ledger import Ledger
from qnfl_qiskit.backends.hardware.provider import Provider
from qnfl_qiskit.backends.hardware.spending import Order
from qnfl_qiskit.backends.requests import Circuits, Plan
from qnfl_qiskit.backends.runner import Runner, Task, check_width
from qnfl_qiskit.backends.work import Work
from qnfl_qiskit.storage.identity import fingerprint
from qnfl_qiskit.support.errors import InputError, RunError
from qnfl_qiskit.support.files import read_array, write_array


class HardwareRunner(Runner):
    """Contacts the provider only when the journal lacks something.

    After `announce`, a request that the journal cannot answer is refused while the journal holds
    results that were not used, since the run has then left the path that was paid for. Without a
    plan, such a request is a new job under the same caps.
    """

    def __init__(self, provider: Provider, work: Work, ledger: Ledger) -> None:
        super().__init__()
        self._provider, self._folder, self._ledger = provider, work.folder, ledger
        self._journal = ledger.journal(work.folder)
        self._courier = Courier(provider, self._journal, work.progress is False)
        self._connection = Connection(self._courier)
        self._plan: Plan | None = None
        self._last_outcomes: list[np.ndarray] = []
        self._used: frozenset[int] = frozenset()

    @property
    def target(self) -> Target:
        return self._connection.target

    @property
    def repetition_delay(self) -> float:
        return self._connection.destination.repetition_delay

    @property
    def device(self) -> str:
        return self._connection.destination.name

    @property
    def qpu_seconds(self) -> float:
        records = self._journal.records if self._provider.has_price else []
        return sum((record.charged_seconds for record in records), 0.0)

    def check_size(self, qubits: int, gates: int = 1) -> None:
        check_width(qubits, self.device, self._connection.destination.qubits)

    def announce(self, plan: Plan | None) -> None:
        assert plan is not None
        self._plan = plan
        # A run that is taken up again is asked about only if, and when, its journal runs out.
        if not self._journal.records and (order := self.order(plan)):
            if self._ledger.covers(order):
                self._ledger.check([order])
            else:
                self._approve(order)

    def order(self, plan: Plan) -> Order | None:
        """Price the jobs of a plan that have not been sent, if there are any. This sends none."""
        circuits, load = self.compiled(plan.circuits), self._unsent(plan)
        if load.jobs <= 0:
            return None
        order = self._order(circuits, load)
        return replace(order, outlook=plan.outlook(order.cost.success))

    def catch_up(self) -> None:
        """Wait for the job that was last sent, and note what is known of the charges."""
        self._connection.open()
        for record in self._journal.records[-1:]:
            if not self._journal.is_delivered(record) and self._courier.locate(record):
                self._courier.collect(record)
        self._courier.settle()

    def _compile(self, unbuilt: Circuits) -> list[QuantumCircuit]:
        if self._folder is None:
            return super()._compile(unbuilt)
        if not self._journal.records:  # signing in clears what was compiled for no job
            self._connection.open()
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
        rounds = [self._jobs_for(tasks, share) for share in split_shots(shots)]
        ahead = [job for each in rounds for job in each]
        before = self._used, self.jobs, self.shots
        try:
            parts = [_stacked([self._deliver(ahead) for _ in each]) for each in rounds]
        except BaseException:  # the call may be repeated, and must then find its finished jobs
            self._used, self.jobs, self.shots = before
            raise
        whole = np.ma.hstack(parts)
        ends = np.cumsum([len(rows) for _, rows in tasks])
        self._last_outcomes = np.split(whole if np.ma.is_masked(whole) else whole.data, ends[:-1])
        return self._last_outcomes

    def _jobs_for(self, tasks: list[Task], shots: int) -> list[Job]:
        def split(shots: int) -> list[Job]:
            max_rows = self._connection.destination.max_rows
            return split_rows(tasks, shots, max_rows, self._provider.twirling.twirls(shots))

        rounded = self._provider.twirling.rounded(shots)
        if rounded != shots and (sent := self._recorded(split(shots)[0])) and sent.is_live:
            return split(shots)  # version 0.1 sent the shots as they were
        return split(rounded)

    def _deliver(self, ahead: list[Job]) -> np.ndarray:
        """Return the outcomes of the first of a call's remaining jobs, and take it off."""
        record = self._recorded(ahead[0])
        if record is None or not record.is_live:
            self._refuse_departure()
        if record is None or not self._journal.is_delivered(record):
            with self._keeping_results():
                self._connection.open()
                record = self._send(ahead, record)
                self._courier.collect(record)
        outcomes = self._journal.read_outcomes(record)
        self._used |= {record.number}
        self._count_job([outcomes])
        ahead.pop(0)
        return outcomes

    def _send(self, ahead: list[Job], record: Record | None) -> Record:
        """Submit until the record has a job. Each submit is checked as if it were the first."""
        job, waits = ahead[0], iter(FAULT_PAUSES)
        circuits = [circuit for each in ahead for circuit, _ in each.tasks]
        while record is None or not self._courier.locate(record):
            self._connection.check_health(circuits)
            order = self._order(circuits, Load.of_jobs(ahead))
            if not self._ledger.covers(order):
                rest = self._plan and self.order(self._plan)
                self._approve(rest if rest and rest.load.shots >= order.load.shots else order)
                continue  # an answer can take hours, so look again
            if record is None:
                own = [circuit for circuit, _ in job.tasks]
                self._ledger.check([order])
                estimate = self._connection.seconds(own, 1, job.rows * job.shots)
                record = self._journal.add(job, estimate)
            else:
                self._ledger.check([order.at_least(max(record.stated_charges.values(), default=0))])
            self._courier.submit(record, job, self._ledger.time_limit(record), waits)
        return record

    def _approve(self, order: Order) -> None:
        if self._folder is None:
            raise InputError("A run on a real device needs a folder for its journal. Give out.")
        self._ledger.approve([order])

    def _order(self, circuits: list[QuantumCircuit], load: Load) -> Order:
        """Ask again for open charges first, also for those of a study's other trials."""
        instance = self._connection.open().instance_id
        for journal in self._ledger.journals.values():
            if journal.destination and journal.destination.instance_id == instance:
                Courier(self._provider, journal, self._courier.is_quiet).settle()
        return self._connection.order(circuits, load)

    def _unsent(self, plan: Plan) -> Load:
        rounded = self._provider.twirling.rounded
        load = Load.of_plan(plan, self._connection.destination.max_rows, rounded)
        sent = [record for record in self._journal.records if record.is_live]
        rows = load.rows - sum(record.rows for record in sent)
        shots = load.shots - sum(record.rows * rounded(record.shots) for record in sent)
        jobs = max(load.jobs - len(sent), 1) if shots > 0 else 0
        return Load(jobs, rows, shots, min(load.largest, shots))

    @property
    def _unused(self) -> list[Record]:
        return [each for each in self._journal.records if each.number not in self._used]

    def _recorded(self, job: Job) -> Record | None:
        candidates = sorted(self._unused, key=lambda record: not record.is_live)
        return next((each for each in candidates if self._journal.holds(each, job)), None)

    def _refuse_departure(self) -> None:
        paid = [record for record in self._unused if record.is_live]
        if paid and self._plan is not None:
            raise InputError(
                f"This run asks for other circuits, angles or shots than job {paid[0].number} in "
                f"{self._journal.path}. Nothing was sent, and its results are kept. Resume with "
                "the same settings and the library versions in run.json, or use another folder."
            )

    @contextmanager
    def _keeping_results(self) -> Iterator[None]:
        try:
            yield
        except (RunError, InputError) as error:
            if any(record.submits for record in self._journal.records):
                kept = f"All results so far are kept in {self._folder}, where the run can resume."
                error.args = (f"{error} {kept}",)
            raise


def _stacked(parts: list[np.ndarray]) -> np.ndarray:
    """Join the rows of several jobs, which a device may have given different numbers of shots."""
    widest = max(part.shape[1] for part in parts)
    gaps = [np.ma.masked_all((len(part), widest - part.shape[1]), np.uint64) for part in parts]
    return np.ma.vstack([np.ma.hstack(pair) for pair in zip(parts, gaps, strict=True)])
