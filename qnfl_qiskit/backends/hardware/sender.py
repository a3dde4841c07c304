"""Getting one job out: past the device's health, the user's consent and the caps."""

from collections.abc import Callable, Sequence
from pathlib import Path

from qiskit import QuantumCircuit

from qnfl_qiskit.backends.hardware.connection import Connection
from qnfl_qiskit.backends.hardware.courier import FAULT_PAUSES, Courier
from qnfl_qiskit.backends.hardware.ledger import Ledger
from qnfl_qiskit.backends.hardware.record import Record
from qnfl_qiskit.backends.hardware.spending import Order
from qnfl_qiskit.backends.jobs import Job, Load
from qnfl_qiskit.backends.packing.runner import Price
from qnfl_qiskit.backends.packing.seating import SharedJob
from qnfl_qiskit.compiling.native import CircuitCost, circuit_cost
from qnfl_qiskit.support.errors import InputError


class Sender:
    def __init__(
        self, courier: Courier, connection: Connection, ledger: Ledger, folder: Path | None
    ) -> None:
        self._courier, self._connection = courier, connection
        self._ledger, self._folder = ledger, folder

    def send(
        self,
        job: Job | SharedJob,
        record: Record | None,
        ahead: Callable[[], Order],
        rest: Callable[[], Order | None],
        circuits: Sequence[QuantumCircuit] = (),
    ) -> Record:
        """Submit until the record has a job. Each submit is checked as if it were the first.

        Args:
            ahead: Prices this job and those that go with it, which the caps must allow together.
            rest: Prices all that is left of the plan, for which consent is asked.
            circuits: Those that must be healthy, if not the job's own.
        """
        waits, ledger = iter(FAULT_PAUSES), self._ledger
        while record is None or not self._courier.locate(record):
            self._connection.check_health(circuits or [circuit for circuit, _ in job.tasks])
            order = ahead()
            if not ledger.covers(order):
                whole = rest()
                self.approve(whole if whole and whole.load.shots >= order.load.shots else order)
                continue  # an answer can take hours, so look again
            if record is None:
                ledger.check([order])
                record = self._record(job)
            else:
                ledger.check([order.at_least(max(record.stated_charges.values(), default=0))])
            self._courier.submit(record, job, ledger.time_limit(record), waits)
        return record

    def approve(self, order: Order) -> None:
        if self._folder is None:
            raise InputError("A run on a real device needs a folder for its journal. Give out.")
        self._ledger.approve([order])

    def order(self, circuits: Sequence[QuantumCircuit], load: Load) -> Order:
        """Price circuits that run one at a time."""
        seconds, target = self._connection.seconds, self._connection.target
        longest = seconds(circuits, 1, load.largest)
        cost = min((circuit_cost(each, target) for each in circuits), key=lambda c: c.success)
        return self.order_at(Price(load, seconds(circuits, load.jobs, load.shots), longest), cost)

    def order_at(self, price: Price, cost: CircuitCost) -> Order:
        """Ask again for open charges first, also for those of a study's other journals."""
        destination, provider = self._connection.open(), self._courier.provider
        for journal in self._ledger.journals.values():
            if journal.destination and journal.destination.instance_id == destination.instance_id:
                Courier(provider, journal, self._courier.is_quiet).settle()
        quota = self._courier.patiently(provider.seconds_left)
        size = price.load, price.seconds, price.longest
        return Order(destination, provider.has_price, *size, cost, quota, side_by_side=price.copies)

    def _record(self, job: Job | SharedJob) -> Record:
        if isinstance(job, SharedJob):
            return self._courier.journal.add_shared(job)
        own = [circuit for circuit, _ in job.tasks]
        return self._courier.journal.add(
            job, self._connection.seconds(own, 1, job.rows * job.shots)
        )
