"""The one path to a paid device: replay what the journal holds, and pay only for the rest."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import numpy as np
from qiskit import QuantumCircuit
from qiskit.transpiler import Target

from qnfl_qiskit.backends.hardware.connection import Connection
from qnfl_qiskit.backends.hardware.courier import Courier
from qnfl_qiskit.backends.hardware.ledger import Ledger
from qnfl_qiskit.backends.hardware.provider import Provider
from qnfl_qiskit.backends.hardware.receipts import Receipts, departure
from qnfl_qiskit.backends.hardware.record import Record
from qnfl_qiskit.backends.hardware.sender import Sender
from qnfl_qiskit.backends.hardware.spending import Order
from qnfl_qiskit.backends.jobs import Job, Load, split_rows, split_shots
from qnfl_qiskit.backends.packing.demand import Demand
from qnfl_qiskit.backends.packing.runner import ChipRunner, Price
from qnfl_qiskit.backends.packing.seating import SharedJob, Terms
from qnfl_qiskit.backends.requests import Circuits, Plan, Request
from qnfl_qiskit.backends.runner import Task, check_width
from qnfl_qiskit.backends.work import Work
from qnfl_qiskit.circuits.counts import Counts
from qnfl_qiskit.compiling.native import CircuitCost
from qnfl_qiskit.support.errors import InputError, RunError


class HardwareRunner(ChipRunner):
    """Contacts the provider only when the journal lacks something.

    After `announce`, a request that the journal cannot answer is refused while the journal holds
    results that were not used, since the run has then left the path that was paid for. Without a
    plan, such a request is a new job under the same caps.
    """

    def __init__(self, provider: Provider, work: Work, ledger: Ledger) -> None:
        super().__init__()
        self._provider, self._folder, self._ledger = provider, work.folder, ledger
        self.twirling, self.limits = provider.twirling, provider.limits
        self.journal = ledger.journal(work.folder)
        self._courier = Courier(provider, self.journal, work.progress is False)
        self._connection = Connection(self._courier)
        self._sender = Sender(self._courier, self._connection, ledger, work.folder)
        self._receipts = Receipts(self.journal, self.journal)
        self._used: frozenset[int] = frozenset()
        self._sought: set[int] = set()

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
        return sum(map(self._charge, self.journal.records), 0.0)

    def check_size(self, qubits: int, gates: int = 1) -> None:
        check_width(qubits, self.device, self._connection.destination.qubits)

    def announce(self, plan: Plan | None) -> None:
        assert plan is not None
        super().announce(plan)
        # A run that is taken up again is asked about only if, and when, its journal runs out.
        if not self.journal.records and (order := self.order(plan)):
            if self._ledger.covers(order):
                self._ledger.check([order])
            else:
                self._sender.approve(order)

    def order(self, plan: Plan, waiting: Sequence[Demand] = ()) -> Order | None:
        """Price the jobs of a plan that have not been sent, if there are any. This sends none."""
        circuits = self.compiled(plan.circuits)
        if waiting or self._packs_plan(plan):
            sent = sum(record.is_live and not record.is_shared for record in self.journal.records)
            later = self.forecast(plan, max(sent, self.answered + len(waiting)))
            price = self.price(waiting, [later], packs=True)
            order = self.order_at(price, self.typical_cost(circuits, packs=True))
        elif (load := self._unsent(plan)).jobs > 0:
            order = self._sender.order(circuits, load)
        else:
            return None
        return replace(order, outlook=plan.outlook(order.cost.success)) if order.load.jobs else None

    def order_at(self, price: Price, cost: CircuitCost) -> Order:
        return self._sender.order_at(price, cost)

    def catch_up(self) -> None:
        """Wait for the job that was last sent, and note what is known of the charges."""
        self._connection.open()
        for record in self.journal.records[-1:]:
            if not self.journal.is_delivered(record) and self._courier.locate(record):
                self._courier.collect(record)
        self._courier.settle()

    def recall(self, demand: Demand) -> None:
        records = self.journal.seating(demand.key)
        # In the order of their arrival, so that a job that turns up late changes no answer.
        for record in sorted(records, key=lambda record: record.arrival or np.inf):
            is_lost = not record.is_live and record.number in self._sought
            if not (demand.is_met or is_lost or self.journal.is_delivered(record)):
                with self._keeping_results():
                    self._connection.open()
                    if self._courier.locate(record):
                        self._courier.collect(record)
                self._sought.add(record.number)
            self._take(record, demand)

    def deliver(self, demands: Sequence[Demand], packs: bool) -> None:
        with self._keeping_results():
            self._connection.open()
            ahead = self._jobs(demands, packs, self._connection.current_target())
            while ahead:
                rest = partial(self._rest, [each for each in demands if not each.is_met])
                order = partial(self._order_of, ahead, packs)
                record = self._sender.send(ahead[0], self._given_up(ahead[0]), order, rest)
                self._courier.collect(record)
                for demand in ahead.pop(0).demands:
                    self._take(record, demand)

    def _counts(self, request: Request) -> list[Counts]:
        demand = self.demand(request)
        was_shared = self._receipts.identify(demand, request)
        if was_shared or not self._goes_alone(demand, request.shots):
            self.recall(demand)
            if not demand.is_met:
                if not was_shared:
                    self._refuse_departure()
                self.deliver([demand], packs=True)
            self._receipts.use(demand, counts := self._accept(demand))
        else:
            counts = super()._counts(request)
        self.answered += 1
        return counts

    def _goes_alone(self, demand: Demand, shots: int) -> bool:
        if self._unused:
            first = self._jobs_for(demand.tasks, split_shots(shots)[0])[0]
            if self._recorded(first):
                return True
            self._refuse_departure()
        return not self._packs(demand)

    def _packs_plan(self, plan: Plan) -> bool:
        return any(each.is_shared for each in self.journal.records) or super()._packs_plan(plan)

    def _take(self, record: Record, demand: Demand) -> None:
        """Its share of a job that failed counts too, as a run's own failed jobs do."""
        share, lines, seats = self.journal.seats_of(record, demand.key)
        demand.charges[record.number] = share * self._charge(record)
        if self.journal.is_delivered(record) and not demand.is_met:
            demand.take(seats, self.journal.read_outcomes(record, lines))
            demand.jobs += 1

    def _given_up(self, job: SharedJob) -> Record | None:
        """Return the record of an earlier try at this very job, whose tag it then keeps."""
        earlier = self.journal.seating(job.seats[0].demand.key)
        unmet = (record for record in earlier if not self.journal.is_delivered(record))
        return next((record for record in unmet if self.journal.holds(record, job)), None)

    def _order_of(self, jobs: list[SharedJob], packs: bool) -> Order:
        circuits = [seat.circuit for job in jobs for seat in job.seats]
        return self.order_at(Price().plus(jobs), self.typical_cost(circuits, packs))

    def _rest(self, waiting: Sequence[Demand] = ()) -> Order | None:
        return None if self.plan is None else self.order(self.plan, waiting)

    def _charge(self, record: Record) -> float:
        return record.charged_seconds if self._provider.has_price else 0.0

    @property
    def _terms(self) -> Terms:
        return Terms(self.twirling, self._connection.destination.max_rows, self.repetition_delay)

    def _compile(self, unbuilt: Circuits) -> list[QuantumCircuit]:
        compile: Callable[[], list[QuantumCircuit]] = partial(super()._compile, unbuilt)
        if self._folder is None:
            return compile()
        if not self.journal.records:  # signing in clears what was compiled for no job
            self._connection.open()
        return self._receipts.circuits(unbuilt.name, compile)

    def _pin(self, angles: np.ndarray) -> np.ndarray:
        return self._receipts.pin(angles)

    def _run(self, tasks: list[Task], shots: int) -> list[np.ndarray]:
        rounds = [self._jobs_for(tasks, share) for share in split_shots(shots)]
        ahead = [job for each in rounds for job in each]
        before = self._used, self.jobs, self.shots
        try:
            parts = [_stacked([self._next_outcomes(ahead) for _ in each]) for each in rounds]
        except BaseException:  # the call may be repeated, and must then find its finished jobs
            self._used, self.jobs, self.shots = before
            raise
        whole = np.ma.hstack(parts)
        ends = np.cumsum([len(rows) for _, rows in tasks])
        outcomes = np.split(whole if np.ma.is_masked(whole) else whole.data, ends[:-1])
        self._receipts.last_answer = outcomes
        return outcomes

    def _jobs_for(self, tasks: list[Task], shots: int) -> list[Job]:
        def split(shots: int) -> list[Job]:
            max_rows = self._connection.destination.max_rows
            return split_rows(tasks, shots, max_rows, self.twirling.twirls(shots))

        rounded = self.twirling.rounded(shots)
        if rounded != shots and (sent := self._recorded(split(shots)[0])) and sent.is_live:
            return split(shots)  # version 0.1 sent the shots as they were
        return split(rounded)

    def _next_outcomes(self, ahead: list[Job]) -> np.ndarray:
        """Return the outcomes of the first of a call's remaining jobs, and take it off."""
        record = self._recorded(ahead[0])
        if record is None or not record.is_live:
            self._refuse_departure()
        if record is None or not self.journal.is_delivered(record):
            circuits = [circuit for each in ahead for circuit, _ in each.tasks]
            order = partial(self._sender.order, circuits, Load.of_jobs(ahead))
            with self._keeping_results():
                self._connection.open()
                record = self._sender.send(ahead[0], record, order, self._rest, circuits)
                self._courier.collect(record)
        outcomes = self.journal.read_outcomes(record)
        self._used |= {record.number}
        self._count_job([outcomes])
        ahead.pop(0)
        return outcomes

    def _unsent(self, plan: Plan) -> Load:
        rounded = self.twirling.rounded
        load = Load.of_plan(plan, self._connection.destination.max_rows, rounded)
        sent = [record for record in self.journal.records if record.is_live]
        rows = load.rows - sum(record.rows for record in sent)
        shots = load.shots - sum(record.rows * rounded(record.shots) for record in sent)
        jobs = max(load.jobs - len(sent), 1) if shots > 0 else 0
        return Load(jobs, rows, shots, min(load.largest, shots))

    @property
    def _unused(self) -> list[Record]:
        """The jobs that a request had to itself, and that have not been asked for again."""
        records = self.journal.records
        return [each for each in records if each.number not in self._used and not each.is_shared]

    def _recorded(self, job: Job) -> Record | None:
        candidates = sorted(self._unused, key=lambda record: not record.is_live)
        return next((each for each in candidates if self.journal.holds(each, job)), None)

    def _refuse_departure(self) -> None:
        if self.plan is not None:
            if paid := [record for record in self._unused if record.is_live]:
                raise departure(paid[0].number, self.journal.path)
            self._receipts.refuse_departure()

    @contextmanager
    def _keeping_results(self) -> Iterator[None]:
        try:
            yield
        except (RunError, InputError) as error:
            if any(record.submits for record in self.journal.records):
                kept = f"All results so far are kept in {self._ledger.folder}"
                error.args = (f"{error} {kept}, where the run can resume.",)
            raise


def _stacked(parts: list[np.ndarray]) -> np.ndarray:
    """Join the rows of several jobs, which a device may have given different numbers of shots."""
    widest = max(part.shape[1] for part in parts)
    gaps = [np.ma.masked_all((len(part), widest - part.shape[1]), np.uint64) for part in parts]
    return np.ma.vstack([np.ma.hstack(pair) for pair in zip(parts, gaps, strict=True)])
