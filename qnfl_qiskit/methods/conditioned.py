"""The `conditioned` optimizer: fit V B to the images T that the pairs imply.

Its objective is zero exactly where the paper's loss is, but equally curved in every direction of
the known subspace, however ill-conditioned the data are.
"""

import itertools
from collections.abc import Sequence

import numpy as np

from qnfl_qiskit.circuits.lowering import LoweredCircuit
from qnfl_qiskit.data.known_outputs import known_images
from qnfl_qiskit.engine.cpu.engine import Engine, sweep_work
from qnfl_qiskit.losses.exact import ExactLoss, PairOverlaps
from qnfl_qiskit.optimize.lbfgs import lbfgs
from qnfl_qiskit.optimize.monitor import Monitor

_FLOAT32_WORK = 400_000  # below this, sweeps are too short for float32 to pay
_FLOAT32_NOISE_PER_GATE = 2e-13  # about a hundred times its squared rounding error
_FIT_STEPS = 2000
_RESOLVED = 1e-14  # below this, the loss is mostly float64's rounding


class ColumnFit:
    """1 - sum_c |Tr(T_c^H V B_c)| / k, over groups c of columns that share one free phase.

    Large problems are swept in float32 until the objective falls to `tol`, and then in float64.
    """

    def __init__(
        self,
        ansatz: LoweredCircuit,
        columns: np.ndarray,
        images: np.ndarray,
        groups: Sequence[int],
        tol: float,
    ) -> None:
        self._ansatz, self._columns, self._wanted = ansatz, columns, images
        self._groups = np.array(groups)
        self._starts = np.cumsum(self._groups) - self._groups
        k = columns.shape[1]
        self.is_rough = k > 4 and sweep_work(ansatz, k) > _FLOAT32_WORK
        self._rough_until = max(tol, _FLOAT32_NOISE_PER_GATE * len(ansatz.targets))
        self._engine = Engine(ansatz, columns, np.float32 if self.is_rough else np.float64)
        self.images = columns

    def __call__(self, parameters: np.ndarray) -> tuple[float, np.ndarray]:
        value, residual = self._residual(parameters)
        if self.is_rough and value <= self._rough_until:
            self.is_rough, self._engine = False, Engine(self._ansatz, self._columns)
            value, residual = self._residual(parameters)
        return value, self._engine.backward(residual / residual.shape[1])

    def _residual(self, parameters: np.ndarray) -> tuple[float, np.ndarray]:
        """The objective as a squared distance, which keeps its digits near zero."""
        self.images = self._engine.forward(parameters)
        if len(self._groups) == 1:
            phases = np.sign(np.vdot(self._wanted, self.images)) or 1
        else:
            traces = np.add.reduceat(np.vecdot(self._wanted.T, self.images.T), self._starts)
            phases = np.repeat(np.exp(1j * np.angle(traces)), self._groups)
        residual = self.images - phases * self._wanted
        return float(np.vdot(residual, residual).real) / (2 * residual.shape[1]), residual


def fit_columns(
    ansatz: LoweredCircuit,
    columns: np.ndarray,
    images: np.ndarray,
    start: np.ndarray,
    tol: float = 1e-10,
    groups: Sequence[int] | None = None,
) -> tuple[np.ndarray, float]:
    """Return angles that take orthonormal `columns` to `images`, and the objective there."""
    fit = ColumnFit(ansatz, columns, images, groups or [columns.shape[1]], tol)
    for point in itertools.islice(lbfgs(fit, start), _FIT_STEPS):
        if point.value <= tol:
            break
    return point.x, point.value


class Conditioned:
    """One run. `misfit` is the loss of the images themselves, which is 0 for exact pairs."""

    def __init__(self, loss: ExactLoss, tol: float) -> None:
        self.data, geometry = loss.data, loss.data.geometry
        self._loss, self._tol = loss, max(tol, _RESOLVED)
        images, groups = known_images(loss.data), geometry.cluster_dimensions
        self._fit = ColumnFit(loss.ansatz, geometry.basis, images, groups, tol)
        is_same = loss.basis is geometry.basis
        self._overlaps = loss.overlaps if is_same else PairOverlaps(loss.data, geometry.basis)
        self.misfit = self._overlaps.loss(images)
        self._has_fitted = False

    def run(self, start: np.ndarray, monitor: Monitor) -> None:
        for point in lbfgs(monitor.counting(self._fit), start, stall=1e-4):
            self._has_fitted = point.value <= self._tol
            loss = self._paper_loss(point.x)
            monitor.record(point.x, loss, may_finish=self._has_fitted)
            if self._has_fitted and point.value < 1e-2 * loss:
                break  # what is left of the loss is noise in the pairs
        # Where zero is out of reach the two minima differ, so finish on the paper's loss.
        function = monitor.counting(self._loss.value_and_gradient)
        for point in itertools.islice(lbfgs(function, monitor.angles), 1, None):
            monitor.record(point.x, point.value, may_finish=self._has_fitted)

    def _paper_loss(self, parameters: np.ndarray) -> float:
        images = self._fit.images
        if self._has_fitted and self._overlaps is not self._loss.overlaps:
            return self._loss.value(parameters)
        if self._fit.is_rough:
            # float32 leaves the norms off by 1e-6, which one step towards unitarity removes.
            images = 1.5 * images - 0.5 * images @ (images.conj().T @ images)
        return self._overlaps.loss(images)
