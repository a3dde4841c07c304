"""Swap tests between mixed states, each of which is part of a pure one on further qubits."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from qiskit import QuantumCircuit

from qnfl_qiskit.circuits.counts import Estimate
from qnfl_qiskit.circuits.lowering import LoweredCircuit
from qnfl_qiskit.circuits.overlap import OverlapTest
from qnfl_qiskit.compiling.purification import (
    PURIFIED,
    compared_with,
    prepare_purified,
    require_swap_test,
)
from qnfl_qiskit.compiling.samples import SamplePair, loss_body
from qnfl_qiskit.data.mixed.distances import LossSpan
from qnfl_qiskit.engine.choice import unitary_of
from qnfl_qiskit.engine.column_fit import fit_columns
from qnfl_qiskit.losses.objective import Measurement
from qnfl_qiskit.losses.sampled import SampledLoss

_PERFECT = 1e-5


class MixedSwapLoss(SampledLoss):
    """The tests measure Tr(V rho V^H sigma). The purities, which no angle changes, are known."""

    data: Any
    preparation = PURIFIED

    def __init__(
        self,
        data: Any,
        ansatz: LoweredCircuit,
        test: OverlapTest,
        is_noisy: bool,
        shots: int | None,
    ) -> None:
        require_swap_test(test)
        super().__init__(data, ansatz, test, is_noisy, shots)
        self._impurity = 1 - float(data.distances(data.geometry.basis).tops.mean())

    @property
    def span(self) -> LossSpan:  # type: ignore[override]
        return self.data.span

    @property
    def pure_noise(self) -> float:
        return 1 - self._impurity - 1 / self.data.input_states.shape[1]

    @cached_property
    def pairs(self) -> list[SamplePair]:
        d, fit = self.data.dimension, self.is_noisy
        return [
            SamplePair(*states, *(prepare_purified(state, d, fit) for state in states))
            for states in zip(*self.data.states(), strict=True)
        ]

    def estimate(self, parameters: np.ndarray) -> Estimate:
        return self._lowered(super().estimate(parameters))

    def values(self, rows: np.ndarray, shots: int | None = None) -> np.ndarray:
        return super().values(rows, shots) - self._impurity

    def value_and_gradient(
        self, parameters: np.ndarray, shots: int | None = None
    ) -> tuple[float, np.ndarray]:
        value, gradient = super().value_and_gradient(parameters, shots)
        came_from_values = self.ansatz.parameters_are_angles
        return value if came_from_values else value - self._impurity, gradient

    def measure(self, parameters: np.ndarray, shots: int | None = None) -> Measurement:
        measured, floor = super().measure(parameters, shots), Estimate(self.span.floor, 0.0)
        if self.is_noisy and measured.floor is not None:
            at_best = self.data.loss_of(unitary_of(self.ansatz, self._best_angles(parameters)))
            floor = self._lowered(measured.floor, at_best - self.span.floor)
        return replace(measured, loss=self._lowered(measured.loss), floor=floor)

    def true_error(self, parameters: np.ndarray) -> float:
        """Even at the floor these tests fail often, and their error bar hides a large risk."""
        return self.data.infidelity_of(unitary_of(self.ansatz, parameters))

    def _lowered(self, estimate: Estimate, further: float = 0.0) -> Estimate:
        return replace(estimate, value=estimate.value - self._impurity - further)

    def _floors(self, parameters: np.ndarray) -> list[QuantumCircuit]:
        best = self.ansatz.circuit.assign_parameters(self._best_angles(parameters))
        return self._build(self.pairs, best)

    def _best_angles(self, start: np.ndarray) -> np.ndarray:
        geometry, outputs = self.data.geometry, self.data.known_outputs
        groups = geometry.cluster_dimensions
        return fit_columns(self.ansatz, geometry.basis, outputs, start, _PERFECT, groups)[0]

    def _build(self, pairs: Sequence[SamplePair], ansatz: QuantumCircuit) -> list[QuantumCircuit]:
        compared = range(self.data.system_qubits + self.data.reference_qubits)
        return [
            compared_with(self.test, loss_body(pair, ansatz), compared, pair.output_circuit)
            for pair in pairs
        ]
