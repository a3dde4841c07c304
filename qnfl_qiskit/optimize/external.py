"""Any qiskit-machine-learning optimizer, under our monitor."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np

from qnfl_qiskit.optimize.lbfgs import ValueAndGradient
from qnfl_qiskit.optimize.monitor import Monitor

SPSA_CALIBRATION_POINTS = 50


def run_external(
    optimizer: Any,
    value: Callable[[np.ndarray], float],
    value_and_gradient: ValueAndGradient,
    start: np.ndarray,
    monitor: Monitor,
    rng: np.random.Generator,
) -> None:
    """Minimise an exact function."""

    def after_spsa_step(x: np.ndarray, _: float) -> None:
        monitor.record(x, value(x))

    def values(points: np.ndarray) -> np.ndarray:
        return np.array([value(point) for point in points])

    if _is_spsa(optimizer):
        monitor.record(start, value(start))
    end = drive(optimizer, values, value_and_gradient, start, rng, monitor.record, after_spsa_step)
    if (loss := value(end)) < monitor.loss:
        monitor.record(end, loss)


def drive(
    optimizer: Any,
    values: Callable[[np.ndarray], np.ndarray],
    value_and_gradient: ValueAndGradient,
    start: np.ndarray,
    rng: np.random.Generator,
    record: Callable[[np.ndarray, float], None],
    after_spsa_step: Callable[[np.ndarray, float], None],
) -> np.ndarray:
    """Run a copy of the optimizer, report each step, and return where it ends by its own rule.

    `record` gets each gradient's point and loss, or each evaluation's if it takes no gradients.
    `after_spsa_step` gets SPSA's new point, and its estimate of the loss at the one before.
    """
    is_spsa = _is_spsa(optimizer)
    asked_gradient = False  # many claim to support gradients, and then never ask for one
    recorded: np.ndarray | None = None
    optimizer, swapped = copy.copy(optimizer), _LentGenerator(int(rng.integers(2**31)))
    if hasattr(optimizer, "_max_processes"):
        # P_BFGS would fork, and its children would spend shots that nothing counts or stops.
        optimizer._max_processes = 0

    def function(x: np.ndarray) -> float | np.ndarray:
        nonlocal recorded
        points = np.reshape(x, (-1, len(start)))  # some optimizers ask for several at once
        with swapped:
            losses = values(points)
        if not (is_spsa or asked_gradient):
            for point, loss in zip(points, losses.tolist(), strict=True):
                recorded = point.copy()
                record(recorded, loss)
        return float(losses[0]) if np.shape(x) == start.shape else losses

    def gradient(x: np.ndarray) -> np.ndarray:
        nonlocal asked_gradient
        with swapped:
            loss, derivatives = value_and_gradient(x)
        if asked_gradient or recorded is None or not np.array_equal(x, recorded):
            record(x.copy(), loss)
        asked_gradient = True
        return derivatives

    if is_spsa:
        own_check = optimizer.termination_checker

        # Unlike SPSA's callback, this hook costs no evaluation of its own.
        def after_step(count: int, x: np.ndarray, loss: float, *more: object) -> bool:
            after_spsa_step(x, loss)
            return own_check is not None and own_check(count, x, loss, *more)

        optimizer.termination_checker = after_step
        optimizer.set_max_evals_grouped(SPSA_CALIBRATION_POINTS)
    with swapped:
        return np.array(optimizer.minimize(function, start.copy(), jac=gradient).x, dtype=float)


def _is_spsa(optimizer: Any) -> bool:
    from qiskit_machine_learning.optimizers import SPSA

    return isinstance(optimizer, SPSA)


class _LentGenerator:
    """Swaps the library's global generator with ours, and back.

    Only the optimizer's own steps see ours, so trainings that take turns do not disturb each other.
    """

    def __init__(self, seed: int) -> None:
        from qiskit_machine_learning.utils import algorithm_globals

        self._globals = vars(algorithm_globals)
        self._aside = {**self._globals, "_random_seed": seed, "_random": None}

    def __enter__(self) -> None:
        self._aside, swapped = dict(self._globals), self._aside
        self._globals.update(swapped)

    def __exit__(self, *_: object) -> None:
        self.__enter__()
