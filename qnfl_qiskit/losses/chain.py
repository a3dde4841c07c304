"""The paper's loss past 12 qubits, for a shallow circuit between matrix product states."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from functools import cached_property, lru_cache
from typing import Any, NoReturn

import numpy as np

from qnfl_qiskit.analysis.chain import unseen
from qnfl_qiskit.backends.backend import Backend
from qnfl_qiskit.circuits.brick import Wall
from qnfl_qiskit.circuits.lowering import LoweredCircuit
from qnfl_qiskit.data.chain.chain_set import ChainSet
from qnfl_qiskit.engine.chain.engine import BOND_STEP, ChainEngine
from qnfl_qiskit.engine.chain.fusion import Blocks
from qnfl_qiskit.engine.chain.route import Route, plan_route
from qnfl_qiskit.losses.objective import Objective
from qnfl_qiskit.losses.problem import CircuitProblem
from qnfl_qiskit.storage.identity import Identity
from qnfl_qiskit.support.errors import InputError
from qnfl_qiskit.support.limits import MAX_SYSTEM_QUBITS
from qnfl_qiskit.support.threads import blas_on_one_thread

ONLY_EXACT = (
    f"Past {MAX_SYSTEM_QUBITS} qubits the loss is computed on the backend 'exact' only. "
    "Train there, and give result.circuit to Qiskit's transpiler to run it on a device."
)


def losses_from(log_fidelities: np.ndarray) -> np.ndarray:
    return np.maximum(0.0, -np.expm1(log_fidelities))


class ChainLoss(Objective):
    """1 - mean |<output|V|input>|^2 and its gradient, in float64."""

    def __init__(
        self,
        data: ChainSet,
        ansatz: LoweredCircuit,
        validation: ChainSet | None = None,
        wall: Wall | None = None,
    ) -> None:
        self.data, self.ansatz, self.validation = data, ansatz, validation
        self.blocks, self.route = self.route_of(ansatz)
        # Unless a single layer leaves a qubit out, a wall's gates are the blocks.
        self.wall = wall if wall and np.array_equal(wall.bonds, self.blocks.bonds) else None

    @staticmethod
    @lru_cache(maxsize=4)
    def route_of(ansatz: LoweredCircuit) -> tuple[Blocks, Route]:
        blocks = Blocks(ansatz)
        return blocks, plan_route(blocks.bonds, ansatz.num_qubits)

    @cached_property
    def engine(self) -> ChainEngine:
        return ChainEngine(self.route, self.data.inputs, self.data.outputs)

    def engine_within(self, error: float) -> ChainEngine:
        """Return a quicker engine, whose outputs are truncated by at most this infidelity."""
        outputs = [state.truncated(error, BOND_STEP) for state in self.data.outputs]
        return ChainEngine(self.route, self.data.inputs, outputs)

    @cached_property
    def held_out(self) -> ChainEngine | None:
        pairs = self.validation
        return None if pairs is None else ChainEngine(self.route, pairs.inputs, pairs.outputs)

    def losses(self, parameters: np.ndarray) -> np.ndarray:
        """Return the loss on each pair."""
        return losses_from(self.engine.log_fidelities(self.blocks.matrices(parameters)[0]))

    def value(self, parameters: np.ndarray) -> float:
        return float(self.losses(parameters).mean())

    def value_and_gradient(self, parameters: np.ndarray) -> tuple[float, np.ndarray]:
        matrices, pull_back = self.blocks.matrices(parameters)
        logs, slopes = self.engine.derivatives(matrices)
        cotangents = np.tensordot(-np.exp(logs) / len(logs), slopes, 1)
        return float(losses_from(logs).mean()), pull_back(cotangents)

    def running(self) -> AbstractContextManager[object]:
        return blas_on_one_thread()


class ChainProblem(CircuitProblem):
    data: Any
    validation: Any

    @cached_property
    def held_out(self) -> ChainSet | None:
        """The pairs of `validation` that training does not see."""
        return self.validation and unseen(self.validation, self.data)

    @property
    def evaluation_seconds(self) -> float:
        return len(self.data) * ChainLoss(self.data[:1], self.ansatz).engine.seconds

    def exact(self) -> ChainLoss:
        return ChainLoss(self.data, self.ansatz, self.held_out, self.wall)

    def on_statevectors(self, aer_options: Mapping[str, Any]) -> NoReturn:
        raise InputError(ONLY_EXACT)

    def sampled(self, is_noisy: bool, options: Mapping[str, Any]) -> NoReturn:
        raise InputError(ONLY_EXACT)

    def check_on_aer(self, parameters: np.ndarray) -> Any:
        """Run the first sample on Aer. `difference` is the infidelity with our own engine."""
        from qnfl_qiskit.losses.aer_chain import evolved_on_aer
        from qnfl_qiskit.losses.aer_check import AerCheck

        given, circuit = self.data.inputs[0], self.ansatz.circuit.assign_parameters(parameters)
        if (made := evolved_on_aer(given, circuit)) is None:
            return None
        difference = ChainLoss(ChainSet((given,), (made,)), self.ansatz).value(parameters)
        loss = 1 - abs(made.inner(self.data.outputs[0])) ** 2
        return AerCheck(loss, difference, "the first sample")

    def identity_on(self, backend: Backend) -> Identity:
        """Held-out pairs stop the run, so they are part of it."""
        held_out = {"validation": self.validation and self.validation.fingerprint}
        return super().identity_on(backend) | Identity(held_out)

    def preparations_on(self, backend: Backend) -> dict[str, str | None]:
        if not backend.has_amplitudes:
            raise InputError(ONLY_EXACT)
        return {}
