"""A network's loss, 1 - cost, as each backend obtains it."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
from qiskit import QuantumCircuit, QuantumRegister

from qnfl_qiskit.backends.requests import Batch, Circuits, Part, Plan, Request, ask
from qnfl_qiskit.circuits.counts import Estimate
from qnfl_qiskit.circuits.overlap import OVERLAP_TESTS, OverlapTest
from qnfl_qiskit.circuits.synthesis import qubits_for
from qnfl_qiskit.dqnn.layers import Chain
from qnfl_qiskit.dqnn.network import Network, angle_gradients, chain_of, nearest_network, split
from qnfl_qiskit.dqnn.pairs import Pairs, square_root
from qnfl_qiskit.dqnn.widths import stack_shapes
from qnfl_qiskit.losses.objective import ESTIMATE_SHOTS, Loss, Objective
from qnfl_qiskit.support.limits import require_memory
from qnfl_qiskit.support.linalg import polar_gradient
from qnfl_qiskit.support.threads import one_blas_thread


class AngleLoss(Objective):
    """In the paper's angles. `chain` is the channel at which the gradient was last taken."""

    chain: Chain

    def __init__(self, widths: Sequence[int], pairs: Pairs) -> None:
        self._widths, self._moments = widths, pairs.moments()
        self._shapes = stack_shapes(widths)

    def running(self) -> AbstractContextManager[object]:
        return one_blas_thread(4 ** max(self._widths))

    def coordinates(self, network: Network) -> np.ndarray:
        return network.angles

    def network(self, parameters: np.ndarray) -> Network:
        return Network.from_angles(self._widths, parameters)

    def value(self, parameters: np.ndarray) -> float:
        return 1 - chain_of(split(parameters, self._shapes)).cost(self._moments)

    def value_and_gradient(self, parameters: np.ndarray) -> tuple[float, np.ndarray]:
        stacks = split(parameters, self._shapes)
        self.chain = chain_of(stacks)
        cost, cotangents = self.chain.cost_and_gradient(self._moments)
        return 1 - cost, -_flat(angle_gradients(stacks, self.chain, cotangents))


class PolarLoss(AngleLoss):
    """In a free complex matrix per perceptron, whose polar factor is the isometry.

    The angles are badly scaled coordinates for the same thing, and need many times the steps.
    """

    def coordinates(self, network: Network) -> np.ndarray:
        return _flat(network.chain.isometries)

    def network(self, parameters: np.ndarray) -> Network:
        return nearest_network(self._widths, self._matrices(parameters))

    def value(self, parameters: np.ndarray) -> float:
        return self.value_and_gradient(parameters)[0]

    def value_and_gradient(self, parameters: np.ndarray) -> tuple[float, np.ndarray]:
        factors = [np.linalg.svd(free, full_matrices=False) for free in self._matrices(parameters)]
        self.chain = Chain([left @ right for left, _, right in factors])
        cost, cotangents = self.chain.cost_and_gradient(self._moments)
        return 1 - cost, -_flat(list(map(polar_gradient, factors, cotangents)))

    def _matrices(self, parameters: np.ndarray) -> list[np.ndarray]:
        return split(parameters.view(complex), [(count, d, d // 2) for count, d, _ in self._shapes])


class NetworkProblem:
    """Pairs and the widths of a network. Its losses are functions of `Network.angles`."""

    def __init__(self, widths: Sequence[int], pairs: Pairs) -> None:
        self.widths, self.pairs = widths, pairs

    def exact(self) -> Loss:
        return AngleLoss(self.widths, self.pairs)

    def on_statevectors(self, aer_options: Mapping[str, Any]) -> Loss:
        return _StatevectorLoss(self, aer_options)

    def sampled(self, is_noisy: bool, options: Mapping[str, Any]) -> Loss:
        test = OVERLAP_TESTS[options["overlap"]]
        return _SampledLoss(self, test, options["shots"] or ESTIMATE_SHOTS)

    def comparisons(self, angles: np.ndarray) -> list[tuple[QuantumCircuit, range, QuantumCircuit]]:
        """Return each pair's circuit, its output qubits, and the wanted output's preparation.

        A mixed input is half of a pure state on further qubits.
        """
        from qnfl_qiskit.compiling.preparation import prepare_matrix  # loads numba

        body = Network.from_angles(self.widths, angles).circuit()
        gates = self.pairs.size * len(body)
        require_memory(600 * gates, f"Circuits of {gates:,} gates in all", "Measure fewer pairs.")
        inputs, outputs = body.qregs[0], range(body.num_qubits - self.widths[-1], body.num_qubits)
        comparisons = []
        for state, wanted in zip(*self.pairs, strict=True):
            root = square_root(state)
            purifying = QuantumRegister(qubits_for(root.shape[1]), "reference")
            circuit = QuantumCircuit(*body.qregs, *([purifying] if purifying.size else []))
            amplitudes = np.pad(root, ((0, 0), (0, 2**purifying.size - root.shape[1])))
            circuit.compose(prepare_matrix(amplitudes), [*inputs, *purifying], inplace=True)
            circuit.compose(body, body.qubits, inplace=True, copy=False)
            comparisons.append((circuit, outputs, prepare_matrix(wanted[:, None])))
        return comparisons


class _StatevectorLoss(Loss):
    def __init__(self, problem: NetworkProblem, aer_options: Mapping[str, Any]) -> None:
        qubits = sum(problem.widths) + (problem.pairs.inputs.ndim - 2) * problem.widths[0]
        require_memory(32 * 2.0**qubits, f"A state of {qubits} qubits", "Use the exact backend.")
        self._problem, self._options = problem, {"method": "statevector", **aer_options}

    def value(self, parameters: np.ndarray) -> float:
        from qiskit_aer import AerSimulator
        from qiskit_aer.library import SaveProbabilities

        from qnfl_qiskit.compiling.native import for_aer, succeeded

        circuits = []
        for circuit, compared, expected in self._problem.comparisons(parameters):
            circuits.append(for_aer(circuit.compose(expected.inverse(), compared)))
            circuits[-1].append(SaveProbabilities(len(compared)), compared)
        result = succeeded(AerSimulator(**self._options).run(circuits, shots=1).result())
        return 1 - float(np.mean([run.data.probabilities[0] for run in result.results]))


class _SampledLoss(Loss):
    """The circuit is synthesized for its angles, so each setting has circuits of its own."""

    def __init__(self, problem: NetworkProblem, test: OverlapTest, shots: int) -> None:
        self._problem, self._test, self._shots = problem, test, shots
        self._circuits: dict[bytes, Circuits] = {}

    def value(self, parameters: np.ndarray) -> float:
        return self.estimate(parameters).value

    def estimate(self, parameters: np.ndarray) -> Estimate:
        circuits = self.plan_measurement(parameters).circuits
        return self._test.estimate(
            ask(Request([Part(circuits, (), np.empty((1, 0)))], self._shots))
        )

    def plan_measurement(self, parameters: np.ndarray) -> Plan:
        def build() -> list[QuantumCircuit]:
            return [self._test.circuit(*each) for each in self._problem.comparisons(parameters)]

        circuits = self._circuits.setdefault(parameters.tobytes(), Circuits("loss", build))
        return Plan(circuits, [Batch(1, self._problem.pairs.size, self._shots)])


def _flat(stacks: Sequence[np.ndarray]) -> np.ndarray:
    return np.concatenate([stack.ravel() for stack in stacks]).view(float)
