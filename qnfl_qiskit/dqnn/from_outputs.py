"""Training from shots in two jobs: one estimates the wanted outputs, and one measures the result.

The cost is linear in the wanted outputs, but for a constant. So estimates without bias give it
without bias, and the network is trained on them exactly.
"""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from qnfl_qiskit.backends.backend import Backend
from qnfl_qiskit.backends.requests import Batch, Outlook, Plan, pinned
from qnfl_qiskit.compiling.purification import PURIFIED
from qnfl_qiskit.dqnn.comparisons import SwapTests
from qnfl_qiskit.dqnn.layers import Chain
from qnfl_qiskit.dqnn.methods import METHODS
from qnfl_qiskit.dqnn.network import Network
from qnfl_qiskit.dqnn.pairs import Pairs
from qnfl_qiskit.dqnn.problem import BoundLoss
from qnfl_qiskit.losses.objective import Objective
from qnfl_qiskit.losses.tomography import MeasuredOutputs
from qnfl_qiskit.methods.method import Method, Outcome
from qnfl_qiskit.optimize.monitor import Callback, Monitor, State
from qnfl_qiskit.storage.identity import fingerprint
from qnfl_qiskit.support.errors import InputError
from qnfl_qiskit.widths import MAX_CIRCUIT_WIDTH, format_widths, has_circuit

_FINAL_SHARE = 0.2
# The default shots are these, times the pairs, times 5^qubits, as an estimate's variance grows.
_USUAL_SHOTS, _USUAL_SHOTS_IF_MIXED = 160, 800
_MOST_DEFAULT_SHOTS = 2_000_000


class EstimatedLoss(Objective):
    """An exact loss whose outputs are estimates. It has none until they are measured."""

    def __init__(self, widths: Sequence[int], tests: SwapTests, optimizer: str) -> None:
        if not has_circuit(widths):
            raise InputError(
                f"On shots a perceptron may have {MAX_CIRCUIT_WIDTH} inputs, and "
                f"{format_widths(widths)} has wider ones. Use narrower layers, or train exactly."
            )
        self.widths, self.tests, self.pairs = widths, tests, tests.preparations.pairs
        qubits = widths[-1] + self.pairs.reference_qubits
        self.outputs = MeasuredOutputs(lambda: tests.preparations.outputs, self.pairs.size, qubits)
        self._exact = METHODS[optimizer].loss_type(widths)
        self.coordinates, self.network = self._exact.coordinates, self._exact.network

    def measure_outputs(self, shots: int) -> None:
        states = self.outputs.measure(shots).states
        estimated = Pairs(self.pairs.inputs, states).beside(self.pairs.reference_qubits)
        is_mixed = self.pairs.has_mixed_outputs
        self._exact.moments = estimated.residuals() if is_mixed else estimated.overlaps()

    def running(self) -> AbstractContextManager[object]:
        return self._exact.running()

    def chain_at(self, parameters: np.ndarray) -> Chain:
        return self._exact.chain_at(parameters)

    def value(self, parameters: np.ndarray) -> float:
        return self._exact.value(parameters)

    def value_and_gradient(self, parameters: np.ndarray) -> tuple[float, np.ndarray]:
        return self._exact.value_and_gradient(parameters)


class FromOutputs(Method[EstimatedLoss, Monitor]):
    goes_on_from_angles = False

    def __init__(self, options: Mapping[str, Any], optimizer: str) -> None:
        super().__init__(options)
        self.name, self._exact = optimizer, METHODS[optimizer](options)

    @classmethod
    def runs_on(cls, backend: Backend) -> bool:
        return backend.takes_shots

    def plan(self, objective: EstimatedLoss) -> Plan:
        """Any network's circuits cost what the trained one's will, and are the run's largest."""
        first, last = self._batches(objective)
        priced = BoundLoss(objective.widths, objective.tests, last.shots, "priced")
        circuits = priced.plan_measurement(Network.random(objective.widths, 0).angles).circuits
        return Plan(circuits, [first, last], lambda _: Outlook(preparation=PURIFIED))

    def monitor(
        self,
        objective: EstimatedLoss,
        state: State,
        callback: Callback | None,
        progress: bool | None,
    ) -> Monitor:
        steps = self._exact.option("max_iterations")
        return Monitor(state, tol=None, max_iterations=steps, callback=callback, progress=progress)

    def run(self, objective: EstimatedLoss, monitor: Monitor, rng: np.random.Generator) -> None:
        objective.measure_outputs(self._batches(objective)[0].shots)
        self._exact.run(objective, monitor, rng)

    def conclude(self, objective: EstimatedLoss, monitor: Monitor) -> Outcome:
        parameters, shots = pinned(monitor.angles), self._batches(objective)[1].shots
        loss = BoundLoss(
            objective.widths, objective.tests, shots, f"loss-{fingerprint(parameters)}"
        )
        measured = loss.estimate(objective.network(parameters).angles)
        return Outcome(
            parameters=parameters,
            loss=measured.value,
            stderr=measured.stderr,
            converged=False,  # the fit judges that, on the pairs
            stop_reason=monitor.stop_reason,
            history=monitor.history,
            evaluations=monitor.evaluations,
            overlap=objective.tests.test.name,
        )

    def _batches(self, loss: EstimatedLoss) -> tuple[Batch, Batch]:
        rows, last, pairs = loss.outputs.rows, len(loss.tests), loss.pairs
        budget, shots = self.options["budget"], self.options["shots"]
        if budget is not None and budget < (least := (rows + last) * (shots or 1)):
            raise InputError(
                f"A budget of {budget:,} is too small: measuring these outputs needs at least "
                f"{least:,} shots. Raise budget, which counts all shots, or lower shots, which is "
                "for each circuit."
            )
        if shots is not None:
            return Batch(1, rows, shots), Batch(1, last, shots)
        if budget is None:
            each = _USUAL_SHOTS_IF_MIXED if pairs.has_mixed_outputs else _USUAL_SHOTS
            usual = each * 5**loss.outputs.qubits * min(pairs.size, 4 ** loss.widths[0])
            budget = max(min(int(usual / (1 - _FINAL_SHARE)), _MOST_DEFAULT_SHOTS), rows + last)
        shots = max(1, min(int((1 - _FINAL_SHARE) * budget), budget - last) // rows)
        return Batch(1, rows, shots), Batch(1, last, (budget - rows * shots) // last)
