"""The one way in which circuits are run for shots."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
from qiskit import QuantumCircuit
from qiskit.transpiler import Target

from qnfl_qiskit.backends.devices import USUAL_REPETITION_DELAY
from qnfl_qiskit.backends.requests import (
    Chances,
    Circuits,
    Fitted,
    Plan,
    Question,
    Request,
    Value,
    requests_of,
)
from qnfl_qiskit.backends.session import Session
from qnfl_qiskit.backends.timing import estimate_seconds
from qnfl_qiskit.circuits.counts import Counts
from qnfl_qiskit.compiling.native import Compiler, binding_rows, circuit_cost
from qnfl_qiskit.support.errors import InputError, check_count
from qnfl_qiskit.support.limits import require_memory_for_shots

MAX_MEASURED_BITS = 64

Task = tuple[QuantumCircuit, np.ndarray]
"""A compiled circuit and its rows of angles, which follow `circuit.parameters`."""


class Runner(Session, ABC):
    """Compiles circuits for one backend, runs them and counts the cost."""

    def __init__(self) -> None:
        self._compiled: dict[Circuits, list[QuantumCircuit]] = {}

    @property
    @abstractmethod
    def target(self) -> Target | None:
        """The gates and edges of the device, or None where any circuit runs."""

    @property
    def repetition_delay(self) -> float:
        """The device's pause between two shots, in seconds."""
        return USUAL_REPETITION_DELAY

    @cached_property
    def compiler(self) -> Compiler:
        return Compiler(self.target)

    @abstractmethod
    def check_size(self, qubits: int, gates: int = 1) -> None:
        """Refuse circuits of at least this size, if need be, before they are built."""

    def compiled(self, circuits: Circuits) -> list[QuantumCircuit]:
        if circuits not in self._compiled:
            self.check_size(circuits.qubits, circuits.gates)
            self._compiled[circuits] = self._compile(circuits)
        return self._compiled[circuits]

    def seconds_for(self, plan: Plan, circuits: Sequence[QuantumCircuit]) -> tuple[float, int]:
        """Estimate a plan's time on the device, and the most circuits that run side by side."""
        assert self.target is not None
        size, delay = {"jobs": plan.jobs, "shots": plan.shots}, self.repetition_delay
        return estimate_seconds(circuits, self.target, **size, repetition_delay=delay), 1

    def serve(self, task: Callable[[], Value]) -> Value:
        requests = requests_of(task)
        try:
            request = next(requests)
            while True:
                try:
                    answer = self.answer(request)
                except BaseException as error:  # the task may have a way to end well, as on Ctrl-C
                    request = requests.throw(error)
                else:
                    request = requests.send(answer)
        except StopIteration as end:
            return end.value

    def answer(self, request: Question) -> list[Counts] | np.ndarray:
        if isinstance(request, Fitted):
            return self._pin(request.angles)
        if isinstance(request, Chances):
            compiled = self.compiled(request.circuits)
            return np.array([circuit_cost(each, self.target).success for each in compiled])
        return self._counts(request)

    def run(
        self, tasks: Sequence[tuple[QuantumCircuit, np.typing.ArrayLike]], shots: int
    ) -> list[np.ndarray]:
        """Run each circuit at each of its rows of angles, in one job if the backend allows.

        Returns an array (rows, shots) for each task. Bit i of an outcome is classical bit i.
        A real device may return another number of shots, and rows that are short are masked.
        """
        shots = check_count("shots", shots)
        checked = self._checked(tasks)
        require_memory_for_shots(shots * sum(len(rows) for _, rows in checked))
        return self._run(checked, shots) if checked else []

    def _counts(self, request: Request) -> list[Counts]:
        tasks = self._tasks(request)
        outcomes = zip(tasks, self.run(tasks, request.shots), strict=True)
        return [Counts.of(shots, circuit.num_clbits) for (circuit, _), shots in outcomes]

    def _tasks(self, request: Request) -> list[Task]:
        return [
            (circuit, binding_rows(circuit, part.parameters, part.rows))
            for part in request.parts
            for circuit in self.compiled(part.circuits)
        ]

    def _checked(self, tasks: Sequence[tuple[QuantumCircuit, np.typing.ArrayLike]]) -> list[Task]:
        return [(circuit, _checked_rows(circuit, rows)) for circuit, rows in tasks]

    def _pin(self, angles: np.ndarray) -> np.ndarray:
        return angles

    def _compile(self, unbuilt: Circuits) -> list[QuantumCircuit]:
        circuits = unbuilt.build()
        for circuit in circuits:
            self.check_size(circuit.num_qubits, len(circuit))
        # What follows a run's first circuits is a floor or a control for them.
        peers = next(iter(self._compiled.values()), [])
        if unbuilt.compared == "circuits":
            peers = self.compiler.compile(circuits[:1], peers=peers) * len(circuits)
        return self.compiler.compile(circuits, peers=peers)

    @abstractmethod
    def _run(self, tasks: list[Task], shots: int) -> list[np.ndarray]:
        """Run checked tasks, passing the outcomes of each job through `_count_job`."""

    def _count_job(self, outcomes: list[np.ndarray]) -> list[np.ndarray]:
        self.jobs += 1
        self.shots += sum(each.size - int(np.ma.getmask(each).sum()) for each in outcomes)
        return outcomes


def check_width(qubits: int, device: str, available: int | None) -> None:
    if available and qubits > available:
        raise InputError(
            f"The circuits need {qubits} qubits, and {device} has {available}. "
            "Use a larger device, or overlap randomized, which needs half as many."
        )


def outcomes_from_counts(counts: dict[str, int], rng: np.random.Generator) -> np.ndarray:
    """Spell out a result's hexadecimal counts as single shots, in random order."""
    values = np.array([int(key, 16) for key in counts], dtype=np.uint64)
    return rng.permutation(values.repeat(np.rint(list(counts.values())).astype(int)))


def _checked_rows(circuit: QuantumCircuit, rows: np.typing.ArrayLike) -> np.ndarray:
    angles = np.asarray(rows, dtype=float)
    if angles.ndim != 2 or len(angles) == 0 or angles.shape[1] != circuit.num_parameters:
        raise InputError(
            f"The circuit needs rows of {circuit.num_parameters} angles, "
            f"not an array of shape {angles.shape}."
        )
    if not np.isfinite(angles).all():
        raise InputError("The angles hold NaN or infinity, so nothing was run.")
    if len(circuit.cregs) != 1 or not 0 < circuit.num_clbits <= MAX_MEASURED_BITS:
        raise InputError(
            f"A circuit must measure into one register of at most {MAX_MEASURED_BITS} bits."
        )
    return angles
