"""The paper's loss on the exact engine, which never simulates the reference register."""

from contextlib import AbstractContextManager
from functools import cached_property
from typing import Any

import numpy as np

from qnfl_qiskit.circuits.lowering import LoweredCircuit
from qnfl_qiskit.data.states import EXACT
from qnfl_qiskit.data.training_set import TrainingSet
from qnfl_qiskit.engine.choice import engine_for
from qnfl_qiskit.engine.cpu.engine import step_seconds
from qnfl_qiskit.losses.objective import Objective
from qnfl_qiskit.support.threads import one_blas_thread

_SMALL = 2**14


class PairOverlaps:
    """Eq. 7 as a function of V B, for an orthonormal basis B that spans the inputs' supports."""

    def __init__(self, coordinates: np.ndarray, outputs: np.ndarray) -> None:
        """The inputs in that basis and the outputs are indexed [sample, reference, system]."""
        (self._samples, references, d), k = outputs.shape, coordinates.shape[2]
        self._weights: np.ndarray | None = None
        # One d x k matrix a sample is fastest, unless it outgrows the samples themselves.
        if k <= 8 * references or self._samples * d * k <= _SMALL:
            weights = outputs.conj().mT @ coordinates
            self._weights = weights.reshape(self._samples, d * k)
        else:
            self._coordinates = coordinates.reshape(-1, k)
            self._outputs = outputs.reshape(-1, d).conj()

    @classmethod
    def of(cls, data: TrainingSet, basis: np.ndarray) -> "PairOverlaps":
        inputs, (d, k) = data.input_matrices.mT, basis.shape
        if k < d or not np.array_equal(basis, np.eye(d)):
            inputs = (inputs.reshape(-1, d) @ basis.conj()).reshape(len(data), -1, k)
        return cls(inputs, data.output_matrices.mT)

    def loss(self, outputs: np.ndarray) -> float:
        return self._loss(self._overlaps(outputs))

    def loss_and_cotangent(self, outputs: np.ndarray) -> tuple[float, np.ndarray]:
        overlaps = self._overlaps(outputs)
        cotangents = overlaps.conj() * (-2 / self._samples)
        if self._weights is not None:
            cotangent = (cotangents @ self._weights).reshape(outputs.shape)
        else:
            cotangents = np.repeat(cotangents, len(self._outputs) // self._samples)
            cotangent = (self._outputs.T * cotangents) @ self._coordinates
        return self._loss(overlaps), cotangent.conj()

    def _overlaps(self, outputs: np.ndarray) -> np.ndarray:
        if self._weights is not None:
            return self._weights @ outputs.ravel()
        produced = self._coordinates @ outputs.T
        return (self._outputs * produced).reshape(self._samples, -1).sum(axis=1)

    def _loss(self, overlaps: np.ndarray) -> float:
        return max(0.0, 1 - float(np.vdot(overlaps, overlaps).real) / self._samples)


class ExactLoss(Objective):
    """1 - mean |<output|(V x I)|input>|^2 and its gradient, in float64."""

    def __init__(self, data: TrainingSet, ansatz: LoweredCircuit) -> None:
        self.data, self.ansatz = data, ansatz
        self.basis = data.geometry.basis
        self.step_seconds = step_seconds(ansatz, self.basis.shape[1])
        if data.precision > EXACT:
            # The known subspace leaves out what rounding added, but the loss counts it.
            columns = data.input_matrices.mT.reshape(-1, data.dimension).T
            spans_all = columns.shape[1] >= data.dimension
            self.basis = np.eye(data.dimension) if spans_all else np.linalg.qr(columns)[0]

    @cached_property
    def overlaps(self) -> PairOverlaps:
        return PairOverlaps.of(self.data, self.basis)

    @cached_property
    def engine(self) -> Any:
        """Of an engine it needs `apply` and the sweep's `vjp`, so Aer can stand in."""
        return engine_for(self.ansatz, self.basis)

    def value(self, parameters: np.ndarray) -> float:
        return self.overlaps.loss(self.engine.apply(parameters).output)

    def value_and_gradient(self, parameters: np.ndarray) -> tuple[float, np.ndarray]:
        sweep = self.engine.apply(parameters)
        value, cotangent = self.overlaps.loss_and_cotangent(sweep.output)
        return value, sweep.vjp(cotangent)

    def running(self) -> AbstractContextManager[object]:
        return one_blas_thread(self.data.dimension, beside_engine=True)
