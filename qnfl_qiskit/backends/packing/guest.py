"""A run that sends no job itself, and waits until its host has run the demands of many."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from qiskit.transpiler import Target

from qnfl_qiskit.backends.backend import Loss_co, Problem, Sampling
from qnfl_qiskit.backends.packing.demand import Demand
from qnfl_qiskit.backends.packing.runner import ChipRunner, Client
from qnfl_qiskit.backends.requests import Request, wait_for
from qnfl_qiskit.backends.runner import Task
from qnfl_qiskit.backends.work import Work
from qnfl_qiskit.circuits.counts import Counts
from qnfl_qiskit.compiling.native import Compiler
from qnfl_qiskit.storage.identity import Identity


class Guest(Client):
    """It must run in a task of `requests_of`, and yields itself until `waiting` has been met."""

    waiting: Demand

    def __init__(self, host: ChipRunner, work: Work, point: Hashable) -> None:
        super().__init__()
        assert work.folder is not None
        self.host, self.twirling = host, host.twirling
        self._name, self._point, self._seconds = work.folder.name, point, 0.0

    @property
    def target(self) -> Target:
        return self.host.target

    @cached_property
    def compiler(self) -> Compiler:
        return self.host.compiler

    @property
    def device(self) -> str | None:
        return self.host.device

    @property
    def qpu_seconds(self) -> float:
        return self._seconds

    def check_size(self, qubits: int, gates: int = 1) -> None:
        self.host.check_size(qubits, gates)

    def _counts(self, request: Request) -> list[Counts]:
        demand = self.demand(request)
        demand.owner, demand.point = self._name, self._point
        self.waiting = demand
        wait_for(self)
        self.answered += 1
        self._seconds += sum(demand.charges.values())
        return self._accept(demand)

    def _run(self, tasks: list[Task], shots: int) -> list[np.ndarray]:
        raise TypeError("A guest's circuits run in its host's jobs.")


@dataclass(frozen=True)
class Hosted(Sampling):
    """A device as one guest sees it. Training treats it as paid, also where it is a model."""

    backend: Sampling
    guest: Callable[[Work], Guest]

    is_paid = True

    @property
    def identity(self) -> Identity:
        return self.backend.identity

    def describe(self, online: bool = False) -> str:
        return self.backend.describe(online)

    def loss(self, problem: Problem[Loss_co], options: Mapping[str, Any]) -> Loss_co:
        return self.backend.loss(problem, options)

    def open(self, work: Work) -> Guest:
        return self.guest(work)
