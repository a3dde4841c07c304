"""The device of a run: signing in when it is first needed, its health, and its prices."""

from collections.abc import Sequence
from functools import cached_property

from qiskit import QuantumCircuit
from qiskit.transpiler import Target

from qnfl_qiskit.backends.hardware.courier import SIGN_IN_PAUSES, Courier
from qnfl_qiskit.backends.hardware.provider import Destination
from qnfl_qiskit.backends.timing import estimate_seconds
from qnfl_qiskit.compiling.native import check_fits_device, fault_of, operations_of
from qnfl_qiskit.support.errors import InputError, RunError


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

    def current_target(self) -> Target:
        return self._courier.patiently(self._provider.current_target)

    def check_health(self, circuits: Sequence[QuantumCircuit]) -> None:
        """Refuse circuits that the device, as it is calibrated now, would turn into noise."""
        target = self.current_target()
        for circuit in circuits:
            for name, qubits in dict.fromkeys(operations_of(circuit)):
                if name in target and (fault := fault_of(target, name, qubits)):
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
