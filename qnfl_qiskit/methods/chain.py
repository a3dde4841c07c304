"""L-BFGS past 12 qubits, stopped by held-out pairs.

It descends the mean of -log fidelity. That is zero where the paper's loss is, but its gradient does
not vanish with the width.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from qnfl_qiskit.backends.backend import Backend
from qnfl_qiskit.circuits.blocks import Blocks
from qnfl_qiskit.circuits.lowering import LoweredCircuit
from qnfl_qiskit.engine.chain.route import plan_route
from qnfl_qiskit.losses.chain import ChainLoss, losses_from
from qnfl_qiskit.methods.descent import Descent
from qnfl_qiskit.methods.method import Outcome
from qnfl_qiskit.optimize.lbfgs import lbfgs
from qnfl_qiskit.optimize.monitor import Monitor, StopReason
from qnfl_qiskit.support.limits import MAX_SYSTEM_QUBITS

_MEMORY = 40


@dataclass(kw_only=True, repr=False, eq=False)
class ChainOutcome(Outcome):
    validation_history: list[tuple[int, float]]


class ChainLbfgs(Descent[ChainLoss]):
    name = "lbfgs"
    feels_conditioning = False

    @classmethod
    def runs_on(cls, backend: Backend) -> bool:
        return backend.has_amplitudes

    def objection(self, problem: Any) -> str | None:
        plan_route(Blocks(problem.ansatz).bonds, problem.ansatz.num_qubits)
        if self.options["restarts"]:
            return f"Past {MAX_SYSTEM_QUBITS} qubits a training makes one start. Use another seed."
        return None

    def start(self, ansatz: LoweredCircuit, rng: np.random.Generator) -> np.ndarray:
        return rng.normal(0, 0.1, ansatz.num_parameters)

    def run(self, objective: ChainLoss, monitor: Monitor, rng: np.random.Generator) -> None:
        last = [0.0]

        def function(x: np.ndarray) -> tuple[float, np.ndarray]:
            matrices, pull_back = objective.blocks.matrices(x)
            logs, slopes = objective.engine.derivatives(matrices)
            last[0] = losses_from(logs).mean()
            return -logs.mean(), pull_back(-slopes.mean(axis=0))

        for step in lbfgs(monitor.counting(function), monitor.angles, memory=_MEMORY):
            monitor.record(step.x, last[0])
        monitor.stop_reason = StopReason.MINIMUM

    def conclude(self, objective: ChainLoss, monitor: Monitor) -> Outcome:
        return ChainOutcome(**vars(super().conclude(objective, monitor)), validation_history=[])
