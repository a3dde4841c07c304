"""Any qiskit-machine-learning optimizer, under our monitor."""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from qnfl_qiskit.optimize.lbfgs import ValueAndGradient
from qnfl_qiskit.optimize.monitor import Monitor

_UNLIMITED = 10**9


def named_optimizer(name: str) -> Any:
    """The library's `spsa` or `nft`, left for the monitor to stop."""
    from qiskit_machine_learning.optimizers import NFT, SPSA

    return SPSA(_UNLIMITED) if name == "spsa" else NFT(_UNLIMITED, _UNLIMITED)


def run_external(
    optimizer: Any,
    value: Callable[[np.ndarray], float],
    value_and_gradient: ValueAndGradient,
    start: np.ndarray,
    monitor: Monitor,
    rng: np.random.Generator,
) -> None:
    """Minimise an exact function.

    A step is one of SPSA's iterations, else one gradient, or one evaluation if it takes none.
    """
    from qiskit_machine_learning.optimizers import SPSA

    is_spsa = isinstance(optimizer, SPSA)
    asked_gradient = False  # many claim to support gradients, and then never ask for one
    optimizer = copy.copy(optimizer)

    def function(x: np.ndarray) -> float | np.ndarray:
        points = np.reshape(x, (-1, len(start)))  # some optimizers ask for several at once
        values = [value(point) for point in points]
        if not (is_spsa or asked_gradient):
            for point, loss in zip(points, values, strict=True):
                monitor.record(point, loss)
        return values[0] if np.shape(x) == start.shape else np.array(values)

    def gradient(x: np.ndarray) -> np.ndarray:
        nonlocal asked_gradient
        loss, slope = value_and_gradient(x)
        if asked_gradient or monitor.history[-1:] != [loss]:
            monitor.record(x, loss)
        asked_gradient = True
        return slope

    if is_spsa:
        own_callback = optimizer.callback

        def after_step(count: int, x: np.ndarray, loss: float, *more: object) -> None:
            if own_callback is not None:
                own_callback(count, x, loss, *more)
            monitor.record(x, value(x))

        optimizer.callback = after_step
        monitor.record(start, value(start))
    with seeded_globals(rng):
        end = optimizer.minimize(function, start.copy(), jac=gradient).x
    if (loss := value(end)) < monitor.loss:
        monitor.record(end, loss)


@contextmanager
def seeded_globals(rng: np.random.Generator) -> Iterator[None]:
    """Lend the library's global generator our stream, and put the user's back afterwards."""
    from qiskit_machine_learning.utils import algorithm_globals

    saved = dict(vars(algorithm_globals))
    algorithm_globals.random_seed = int(rng.integers(2**31))
    try:
        yield
    finally:
        vars(algorithm_globals).update(saved)
