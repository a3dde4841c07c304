"""Training on the backend itself: swap tests on a parameterized network, and one job a step."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector

from qnfl_qiskit.backends.requests import Circuits, Outlook, Part, Plan, Request, ask
from qnfl_qiskit.circuits.counts import Counts, Estimate
from qnfl_qiskit.compiling.purification import PURIFIED
from qnfl_qiskit.dqnn.comparisons import SwapTests
from qnfl_qiskit.dqnn.template import MAX_TEMPLATE_INPUTS, Template
from qnfl_qiskit.losses.objective import ESTIMATE_SHOTS, Measurement, Objective
from qnfl_qiskit.losses.shifts import shift_gradient, shift_rows
from qnfl_qiskit.methods.external import MeasuredSpsa
from qnfl_qiskit.methods.measured import MeasuredMonitor
from qnfl_qiskit.methods.method import Outcome
from qnfl_qiskit.methods.variational import MeasuredAdam, Variational
from qnfl_qiskit.support.errors import InputError
from qnfl_qiskit.support.limits import require_memory
from qnfl_qiskit.widths import format_widths


class _OnNetwork(Variational):
    """What is foreseen and judged of a unitary does not hold for a network."""

    def plan(self, objective: Any) -> Plan:
        return replace(super().plan(objective), outlook=lambda _: Outlook(preparation=PURIFIED))

    def conclude(self, objective: Any, monitor: MeasuredMonitor) -> Outcome:
        measured = objective.measure(monitor.latest, monitor.schedule.final_shots)
        return self.outcome(objective, monitor, measured, faults=[])


class _Spsa(_OnNetwork, MeasuredSpsa):
    pass


class _Adam(_OnNetwork, MeasuredAdam):
    pass


SWAP_METHODS: dict[str, type[Variational]] = {"spsa": _Spsa, "adam": _Adam}


class SwapLoss(Objective):
    """What the variational methods need of a sampled loss, for the angles of a `Template`.

    The copy that measures the purity has angles of its own, so that one can be shifted alone.
    """

    circuits: Circuits
    preparation = PURIFIED

    def __init__(self, widths: Sequence[int], tests: SwapTests) -> None:
        if max(widths[:-1]) > MAX_TEMPLATE_INPUTS:
            raise InputError(
                f"Swap tests train perceptrons of up to {MAX_TEMPLATE_INPUTS} inputs, and "
                f"{format_widths(widths)} has wider ones. Use the optimizer lbfgs."
            )
        self.ansatz, self.data, self.overlap = Template(widths), tests, tests.test.name
        self.coordinates, self.network = self.ansatz.coordinates, self.ansatz.network
        self.chain_at, count = self.ansatz.chain_at, self.ansatz.num_parameters
        self.measured_circuits, self.gradient_rows = len(tests), 1 + 2 * count
        self._angles = ParameterVector("angle", count), ParameterVector("twin", count)
        self.circuits = Circuits("loss", self._build, tests.qubits(widths), count // 3)

    def value(self, parameters: np.ndarray) -> float:
        return self.estimate(parameters).value

    def estimate(self, parameters: np.ndarray, shots: int = ESTIMATE_SHOTS) -> Estimate:
        return self.data.estimate(self._counts(parameters, parameters, shots))

    def values(self, rows: np.ndarray, shots: int) -> np.ndarray:
        return self.data.losses(self._counts(rows, rows, shots))

    def value_and_gradient(
        self, parameters: np.ndarray, shots: int = ESTIMATE_SHOTS
    ) -> tuple[float, np.ndarray]:
        what = f"Parameter shift at {self.gradient_rows:,} angle settings"
        require_memory(40 * len(self.data) * self.gradient_rows**2, what, "Use spsa.")
        rows = np.vstack([parameters, shift_rows(parameters)])
        counts = self._counts(rows, np.broadcast_to(parameters, rows.shape), shots)
        # Both copies would move the purity alike, so the one that is shifted counts twice.
        slopes = shift_gradient(self.data.losses(counts, twin_weight=1)[1:])
        return float(self.data.losses(counts)[0]), slopes

    def measure(self, parameters: np.ndarray, shots: int = ESTIMATE_SHOTS) -> Measurement:
        return Measurement(self.estimate(parameters, shots), Estimate(0.0, 0.0))

    def _counts(self, rows: np.ndarray, twins: np.ndarray, shots: int) -> list[Counts]:
        both = np.hstack([np.atleast_2d(rows), np.atleast_2d(twins)])
        return ask(
            Request([Part(self.circuits, [*self._angles[0], *self._angles[1]], both)], shots)
        )

    def _build(self) -> list[QuantumCircuit]:
        return self.data.circuits(*map(self.ansatz.circuit, self._angles))
