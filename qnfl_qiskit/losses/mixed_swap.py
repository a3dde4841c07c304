"""Swap tests between mixed states, each of which is part of a pure one on further qubits."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from qiskit import QuantumCircuit

from qnfl_qiskit.circuits.counts import Counts, Estimate
from qnfl_qiskit.circuits.tomography import TOMOGRAPHY
from qnfl_qiskit.compiling.purification import PURIFIED, compared_with, prepare_purified
from qnfl_qiskit.compiling.samples import SamplePair, loss_body
from qnfl_qiskit.data.mixed.distances import LossSpan
from qnfl_qiskit.engine.choice import unitary_of
from qnfl_qiskit.losses.objective import Measurement
from qnfl_qiskit.losses.sampled import SampledLoss


class MixedSwapLoss(SampledLoss):
    """The tests measure Tr(V rho V^H sigma). The purities, which no angle changes, are known."""

    data: Any
    preparation = PURIFIED

    @property
    def span(self) -> LossSpan:
        return self.data.span

    @cached_property
    def _impurity(self) -> float:
        return 1 - float(self.data.distances(self.data.geometry.basis).tops.mean())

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

    def better_overlap(self, to_train: bool) -> str:
        return TOMOGRAPHY

    def measure(self, parameters: np.ndarray, shots: int | None = None) -> Measurement:
        measured, floor = super().measure(parameters, shots), Estimate(self.span.floor, 0.0)
        if self.is_noisy and measured.floor is not None:
            at_best = self.data.loss_of(unitary_of(self.ansatz, self._best_angles(parameters)))
            floor = self._lowered(measured.floor, at_best - self.span.floor)
        return replace(measured, loss=self._lowered(measured.loss), floor=floor)

    def true_error(self, parameters: np.ndarray) -> float:
        """Even at the floor these tests fail often, and their error bar hides a large risk."""
        return self.data.infidelity_of(unitary_of(self.ansatz, parameters))

    def _losses(self, counts: Sequence[Counts]) -> np.ndarray:
        return super()._losses(counts) - self._impurity

    def _lowered(self, estimate: Estimate, further: float = 0.0) -> Estimate:
        return replace(estimate, value=estimate.value - self._impurity - further)

    def _floors(self, parameters: np.ndarray) -> list[QuantumCircuit]:
        return self._bound_at(self._best_angles(parameters))

    def _build(self, pairs: Sequence[SamplePair], ansatz: QuantumCircuit) -> list[QuantumCircuit]:
        compared = range(self.data.system_qubits + self.data.reference_qubits)
        return [
            compared_with(self.test, loss_body(pair, ansatz), compared, pair.output_circuit)
            for pair in pairs
        ]
