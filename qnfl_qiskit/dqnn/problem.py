"""Pairs and widths, from which each backend makes the loss of a trained network."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from qnfl_qiskit.backends.requests import Batch, Circuits, Part, Plan, Request, ask
from qnfl_qiskit.circuits.counts import Estimate
from qnfl_qiskit.data.densities import as_matrices
from qnfl_qiskit.dqnn.comparisons import Preparations, SwapTests
from qnfl_qiskit.dqnn.losses import AngleLoss
from qnfl_qiskit.dqnn.network import Network
from qnfl_qiskit.dqnn.pairs import Pairs
from qnfl_qiskit.losses.objective import ESTIMATE_SHOTS, Loss
from qnfl_qiskit.support.limits import require_memory


class NetworkProblem:
    """Its losses are functions of `Network.angles`."""

    def __init__(self, widths: Sequence[int], pairs: Pairs) -> None:
        self.widths, self.pairs = widths, pairs

    def exact(self) -> Loss:
        return AngleLoss(self.widths, self.pairs.moments())

    def on_statevectors(self, aer_options: Mapping[str, Any]) -> Loss:
        return _StatevectorLoss(self, aer_options)

    def sampled(self, is_noisy: bool, options: Mapping[str, Any]) -> Loss:
        tests = SwapTests(Preparations(self.pairs), options["overlap"])
        return BoundLoss(self.widths, tests, options["shots"] or ESTIMATE_SHOTS)


class _StatevectorLoss(Loss):
    def __init__(self, problem: NetworkProblem, aer_options: Mapping[str, Any]) -> None:
        widths, pairs = problem.widths, problem.pairs
        purifying = (pairs.inputs.ndim - 2) * (widths[0] + pairs.reference_qubits)
        qubits = sum(widths) + pairs.reference_qubits + purifying
        require_memory(32 * 2.0**qubits, f"A state of {qubits} qubits", "Use the exact backend.")
        self._problem, self._options = problem, {"method": "statevector", **aer_options}

    def value(self, parameters: np.ndarray) -> float:
        from qiskit_aer import AerSimulator
        from qiskit_aer.library import SaveDensityMatrix

        from qnfl_qiskit.compiling.native import for_aer, succeeded

        pairs, circuits = self._problem.pairs, []
        body = Network.from_angles(self._problem.widths, parameters).circuit()
        for circuit, compared in Preparations(pairs, fit=False).through(body):
            circuits.append(for_aer(circuit))
            circuits[-1].append(SaveDensityMatrix(len(compared)), compared)
        result = succeeded(AerSimulator(**self._options).run(circuits, shots=1).result())
        made = np.array([run.data.density_matrix for run in result.results])
        if pairs.has_mixed_outputs:
            return float(np.linalg.norm(made - pairs.outputs) ** 2 / (2 * pairs.size))
        return 1 - float(np.vdot(as_matrices(pairs.outputs), made).real / pairs.size)


class BoundLoss(Loss):
    """The circuit is synthesized for its angles, so each setting has circuits of its own."""

    def __init__(
        self, widths: Sequence[int], tests: SwapTests, shots: int, name: str = "loss"
    ) -> None:
        self._widths, self._tests, self._shots, self._name = widths, tests, shots, name
        self._circuits: dict[bytes, Circuits] = {}

    def value(self, parameters: np.ndarray) -> float:
        return self.estimate(parameters).value

    def estimate(self, parameters: np.ndarray) -> Estimate:
        part = Part(self.plan_measurement(parameters).circuits, (), np.empty((1, 0)))
        return self._tests.estimate(ask(Request([part], self._shots)))

    def plan_measurement(self, parameters: np.ndarray) -> Plan:
        def build() -> list:
            body = Network.from_angles(self._widths, parameters).circuit()
            return self._tests.circuits(body, body)

        circuits = self._circuits.setdefault(
            parameters.tobytes(), Circuits(self._name, build, self._tests.qubits(self._widths))
        )
        return Plan(circuits, [Batch(1, len(self._tests), self._shots)])
