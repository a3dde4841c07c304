"""A study's trial on a real device. It keeps its circuits and requests, and its study the jobs."""

from collections.abc import Hashable
from functools import partial

import numpy as np
from qiskit import QuantumCircuit

from qnfl_qiskit.backends.hardware.journal import Journal
from qnfl_qiskit.backends.hardware.receipts import Receipts
from qnfl_qiskit.backends.hardware.runner import HardwareRunner
from qnfl_qiskit.backends.packing.demand import Demand
from qnfl_qiskit.backends.packing.guest import Guest
from qnfl_qiskit.backends.requests import Circuits, Request
from qnfl_qiskit.backends.work import Work
from qnfl_qiskit.circuits.counts import Counts


class PaidGuest(Guest):
    def __init__(self, host: HardwareRunner, work: Work, point: Hashable, own: Journal) -> None:
        super().__init__(host, work, point)
        own.prepare()
        self._receipts = Receipts(own, host.journal)

    def demand(self, request: Request) -> Demand:
        demand = super().demand(request)
        if not self._receipts.identify(demand, request):
            self._receipts.refuse_departure()
        return demand

    def _accept(self, demand: Demand) -> list[Counts]:
        counts = super()._accept(demand)
        self._receipts.use(demand, counts)
        return counts

    def _compile(self, unbuilt: Circuits) -> list[QuantumCircuit]:
        return self._receipts.circuits(unbuilt.name, partial(super()._compile, unbuilt))

    def _pin(self, angles: np.ndarray) -> np.ndarray:
        return self._receipts.pin(angles)
