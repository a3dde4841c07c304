"""The paper's loss on the exact engine, which never simulates the reference register."""

from functools import cached_property

import numpy as np

from qnfl_qiskit.circuits.lowering import LoweredCircuit
from qnfl_qiskit.data.states import EXACT
from qnfl_qiskit.data.training_set import TrainingSet
from qnfl_qiskit.engine.cpu.engine import Engine

_SMALL = 2**14


class PairOverlaps:
    """Eq. 7 as a function of V B, for an orthonormal basis B that spans the inputs' supports."""

    def __init__(self, data: TrainingSet, basis: np.ndarray) -> None:
        inputs, outputs = data.input_matrices.mT, data.output_matrices.mT
        self._samples, references, d = inputs.shape
        k = basis.shape[1]
        coordinates = inputs.reshape(-1, d)
        if k < d or not np.array_equal(basis, np.eye(d)):
            coordinates = coordinates @ basis.conj()
        self._weights: np.ndarray | None = None
        # One d x k matrix a sample is fastest, unless it outgrows the samples themselves.
        if k <= 8 * references or self._samples * d * k <= _SMALL:
            weights = outputs.conj().mT @ coordinates.reshape(self._samples, references, k)
            self._weights = weights.reshape(self._samples, d * k)
        else:
            self._coordinates, self._outputs = coordinates, outputs.reshape(-1, d).conj()

    def loss(self, images: np.ndarray) -> float:
        return self._loss(self._overlaps(images))

    def loss_and_cotangent(self, images: np.ndarray) -> tuple[float, np.ndarray]:
        overlaps = self._overlaps(images)
        pulls = overlaps.conj() * (-2 / self._samples)
        if self._weights is not None:
            cotangent = (pulls @ self._weights).reshape(images.shape)
        else:
            pulls = np.repeat(pulls, len(self._outputs) // self._samples)
            cotangent = (self._outputs.T * pulls) @ self._coordinates
        return self._loss(overlaps), cotangent.conj()

    def _overlaps(self, images: np.ndarray) -> np.ndarray:
        if self._weights is not None:
            return self._weights @ images.ravel()
        produced = self._coordinates @ images.T
        return (self._outputs * produced).reshape(self._samples, -1).sum(axis=1)

    def _loss(self, overlaps: np.ndarray) -> float:
        return max(0.0, 1 - float(np.vdot(overlaps, overlaps).real) / self._samples)


class ExactLoss:
    """1 - mean |<output|(V x I)|input>|^2 and its gradient, in float64."""

    def __init__(self, data: TrainingSet, ansatz: LoweredCircuit) -> None:
        self.data, self.ansatz = data, ansatz
        self.basis = data.geometry.basis
        if data.precision > EXACT:
            # The known subspace leaves out what rounding added, but the loss counts it.
            columns = data.input_matrices.mT.reshape(-1, data.dimension).T
            spans_all = columns.shape[1] >= data.dimension
            self.basis = np.eye(data.dimension) if spans_all else np.linalg.qr(columns)[0]
        self.overlaps = PairOverlaps(data, self.basis)

    @cached_property
    def engine(self) -> Engine:
        return Engine(self.ansatz, self.basis)

    def value(self, parameters: np.ndarray) -> float:
        return self.overlaps.loss(self.engine.forward(parameters))

    def value_and_gradient(self, parameters: np.ndarray) -> tuple[float, np.ndarray]:
        value, cotangent = self.overlaps.loss_and_cotangent(self.engine.forward(parameters))
        return value, self.engine.backward(cotangent)
