"""The distance of a circuit's outputs from wanted ones, on orthonormal columns."""

import itertools
from collections.abc import Callable, Sequence

import numpy as np

from qnfl_qiskit.circuits.lowering import LoweredCircuit
from qnfl_qiskit.engine.choice import engine_for
from qnfl_qiskit.engine.cpu.engine import step_seconds, sweep_work
from qnfl_qiskit.optimize.lbfgs import lbfgs

_FLOAT32_WORK = 400_000  # below this, sweeps are too short for float32 to pay
_FLOAT32_NOISE_PER_GATE = 2e-13  # about a hundred times its squared rounding error
_FIT_STEPS = 2000
_STEPS_FOR_A_JACOBIAN = 60  # L-BFGS needs about so many times the steps in a narrow valley


class ColumnFit:
    """1 - sum_c |Tr(T_c^H V B_c)| / k, over groups c of columns that share one free phase.

    Large problems are swept in float32 until the objective falls to `tol`, and then in float64.
    `seconds` estimates the time of all calls from the sizes alone.
    """

    def __init__(
        self,
        ansatz: LoweredCircuit,
        columns: np.ndarray,
        outputs: np.ndarray,
        groups: Sequence[int],
        tol: float,
    ) -> None:
        self._ansatz, self._columns, self._wanted = ansatz, columns, outputs
        self._groups = np.array(groups)
        self._starts = np.cumsum(self._groups) - self._groups
        k = columns.shape[1]
        self.is_single_precision = k > 4 and sweep_work(ansatz, k) > _FLOAT32_WORK
        self._single_until = max(tol, _FLOAT32_NOISE_PER_GATE * len(ansatz.targets))
        self._engine = engine_for(
            ansatz, columns, np.float32 if self.is_single_precision else np.float64
        )
        self.outputs, self.calls, self.seconds = columns, 0, 0.0
        work, count = sweep_work(ansatz, k), ansatz.num_parameters
        self._step_seconds = step_seconds(ansatz, k)
        self._jacobian_seconds = (
            2e-4 + 3e-10 * count * work + 1e-10 * count**2 * (columns.size + count)
        )
        self.has_cheap_jacobian = (
            self._jacobian_seconds < _STEPS_FOR_A_JACOBIAN * self._step_seconds
        )

    def __call__(self, parameters: np.ndarray) -> tuple[float, np.ndarray]:
        self.calls += 1
        value, residual = self._residual(parameters)
        if self.is_single_precision and value <= self._single_until:
            self._use_double_precision()
            value, residual = self._residual(parameters)
        return value, self._sweep.vjp(residual / residual.shape[1])

    def residuals(self, parameters: np.ndarray) -> tuple[np.ndarray, Callable[[], np.ndarray]]:
        """The same objective as a sum of squares, with its Jacobian at free phases."""
        self.calls += 1
        self._use_double_precision()
        residual, sweep = self._residual(parameters)[1], self._sweep
        scale = (2 * residual.shape[1]) ** -0.5

        def jacobian() -> np.ndarray:
            self.seconds += self._jacobian_seconds
            derivatives, outputs = sweep.jacobian(), sweep.output.T
            turning = np.add.reduceat(np.vecdot(outputs, derivatives), self._starts, axis=1)
            derivatives -= (turning / self._groups).repeat(self._groups, axis=1)[
                ..., None
            ] * outputs
            return scale * derivatives.reshape(len(parameters), -1).view(float)

        return scale * residual.T.ravel().view(float), jacobian

    def _use_double_precision(self) -> None:
        if self.is_single_precision:
            self.is_single_precision, self._engine = False, engine_for(self._ansatz, self._columns)

    def _residual(self, parameters: np.ndarray) -> tuple[float, np.ndarray]:
        """The objective as a squared distance, which keeps its digits near zero."""
        self.seconds += self._step_seconds
        self._sweep = self._engine.apply(parameters)
        self.outputs = self._sweep.output
        if len(self._groups) == 1:
            phases = np.sign(np.vdot(self._wanted, self.outputs)) or 1
        else:
            traces = np.add.reduceat(np.vecdot(self._wanted.T, self.outputs.T), self._starts)
            phases = np.repeat(np.exp(1j * np.angle(traces)), self._groups)
        residual = self.outputs - phases * self._wanted
        return float(np.vdot(residual, residual).real) / (2 * residual.shape[1]), residual


def fit_columns(
    ansatz: LoweredCircuit,
    columns: np.ndarray,
    outputs: np.ndarray,
    start: np.ndarray,
    tol: float = 1e-10,
    groups: Sequence[int] | None = None,
) -> tuple[np.ndarray, float]:
    """Return angles that take orthonormal `columns` to `outputs`, and the objective there."""
    fit = ColumnFit(ansatz, columns, outputs, groups or [columns.shape[1]], tol)
    for step in itertools.islice(lbfgs(fit, start), _FIT_STEPS):
        if step.value <= tol:
            break
    return step.x, step.value
