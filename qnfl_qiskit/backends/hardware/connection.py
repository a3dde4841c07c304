"""The device of a run: signing in when it is first needed, its health, and its prices."""

from collections.abc import Sequence
from functools import cached_property
from operator import attrgetter

from qiskit import QuantumCircuit
from qiskit.transpiler import Target

from qnfl_qiskit.backends.hardware.courier import SIGN_IN_PAUSES, Courier
from qnfl_qiskit.backends.hardware.jobs import Load
from qnfl_qiskit.backends.hardware.provider import Destination
from qnfl_qiskit.backends.hardware.spending import Order
from qnfl_qiskit.backends.timing import estimate_seconds
from qnfl_qiskit.compiling.native import check_fits_device, circuit_cost
from qnfl_qiskit.support.errors import InputError, RunError

_FAULTY = 0.25  # the error rate above which the compiler avoids a gate


class Connection:
    def __init__(self, courier: Courier) -> None:
        self._courier, self._provider, self._journal = courier, courier.provider, courier.journal
        self._is_open = False

    @property
    def destination(self) -> Destination:
        """Known without a network once the journal holds a job."""
        return self._journal.destination or self.open()

    @cached_property
    def target(self) -> Target:
        """As first read, so that all circuits of a run are compiled for the same qubits."""
        self.open()
        return self._courier.patiently(self._provider.target)

    def open(self) -> Destination:
        journal = self._journal
        if self._is_open:
            return self.destination
        earlier = journal.destination if journal.records else None
        found = self._courier.patiently(lambda: self._provider.connect(earlier), SIGN_IN_PAUSES)
        in_flight = any(each.is_live and not journal.is_delivered(each) for each in journal.records)
        if earlier is not None and earlier.instance_id != found.instance_id and in_flight:
            raise InputError(
                f"A job of this run is still open on the instance {earlier.instance}, and "
                f"{found.instance} cannot see it. Nothing was sent. Name the first instance."
            )
        journal.set_destination(found)
        self._is_open = True
        return found

    def check_health(self, circuits: Sequence[QuantumCircuit]) -> None:
        """Refuse circuits that the device, as it is calibrated now, would turn into noise."""
        target = self._courier.patiently(self._provider.current_target)
        for circuit in circuits:
            index = {qubit: position for position, qubit in enumerate(circuit.qubits)}
            gates = ((step.name, tuple(map(index.get, step.qubits))) for step in circuit.data)
            for name, qubits in dict.fromkeys(gates):
                if name in target and (fault := _fault(target, name, qubits)):
                    raise RunError(
                        f"On {self.destination.name}, {name} on qubits {qubits} {fault}. The "
                        "circuits use it, so the job was not sent. Resume when the device has been "
                        "calibrated again, or start in another folder, where other qubits are "
                        "chosen."
                    )
            check_fits_device(circuit, target)

    def seconds(self, circuits: Sequence[QuantumCircuit], jobs: int, shots: int) -> float:
        delay = self.destination.repetition_delay
        return estimate_seconds(
            circuits, self.target, jobs=jobs, shots=shots, repetition_delay=delay
        )

    def order(self, circuits: Sequence[QuantumCircuit], load: Load) -> Order:
        return Order(
            self.open(),
            self._provider.has_price,
            load,
            self.seconds(circuits, load.jobs, load.shots),
            self.seconds(circuits, 1, load.largest),
            min((circuit_cost(each, self.target) for each in circuits), key=attrgetter("success")),
            self._courier.patiently(self._provider.seconds_left),
        )


def _fault(target: Target, name: str, qubits: tuple) -> str | None:
    if not target.instruction_supported(name, qubits):
        return "is out of service"
    error = getattr(target[name].get(qubits), "error", None) or 0.0
    return f"has an error rate of {error:.0%}" if error > _FAULTY else None
