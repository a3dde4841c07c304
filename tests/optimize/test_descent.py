import itertools

import numpy as np
import pytest
from scipy.optimize import rosen, rosen_der

from qnfl_qiskit.optimize.adam import adam
from qnfl_qiskit.optimize.lbfgs import _Curvature, lbfgs
from qnfl_qiskit.optimize.monitor import Monitor, State


@pytest.mark.parametrize("seed", range(5))
def test_lbfgs_solves_rosenbrock_and_never_rises(seed):
    start = np.random.default_rng(seed).uniform(0, 2, 8)
    points = list(lbfgs(lambda x: (rosen(x), rosen_der(x)), start))
    np.testing.assert_allclose(points[-1].x, 1, atol=1e-6)
    assert np.all(np.diff([point.value for point in points]) < 0)
    assert len(points) < 150


def test_direction_is_the_bfgs_update_of_the_last_pairs():
    rng = np.random.default_rng(0)
    hessian = np.cov(rng.normal(size=(6, 30)))
    steps, gradient = rng.normal(size=(7, 6)), rng.normal(size=6)
    curvature = _Curvature(3, 6)
    for step in steps:
        curvature.update(step, hessian @ step)
    change = hessian @ steps[-1]
    inverse = np.eye(6) * (steps[-1] @ change) / (change @ change)
    for step in steps[-3:]:
        along = step @ hessian @ step
        left = np.eye(6) - np.outer(step, hessian @ step) / along
        inverse = left @ inverse @ left.T + np.outer(step, step) / along
    np.testing.assert_allclose(curvature.direction(gradient), -inverse @ gradient, atol=1e-12)


def test_lbfgs_ends_at_once_where_the_gradient_is_zero():
    assert len(list(lbfgs(lambda x: (1.0, np.zeros(2)), np.ones(2)))) == 1


def test_lbfgs_does_not_hunt_in_rounding_below_its_resolution():
    scales, calls = np.linspace(1, 5, 6), []

    def rounded(x):
        calls.append(x)
        return float(np.float32(1e4 + scales @ x**2)), 2 * scales * x

    *_, end = lbfgs(rounded, np.ones(6), resolution=1e-2)
    count = len(calls)
    list(lbfgs(rounded, np.ones(6)))
    assert scales @ end.x**2 < 2e-2
    assert count < 12 < len(calls) - count


def test_adam_steps_by_its_rate_and_lowers_it_on_a_plateau():
    points = itertools.islice(adam(lambda x: (1.0, np.array([3.0])), np.zeros(1)), 26)
    steps = -np.diff([point.x[0] for point in points])
    np.testing.assert_allclose(steps, [0.1] * 12 + [0.08] * 11 + [0.064] * 2, rtol=1e-6)


@pytest.mark.parametrize(
    ("options", "reason", "steps", "best"),
    [
        ({"tol": 0.3, "max_iterations": None}, "tolerance", 4, 0.25),
        ({"tol": None, "max_iterations": 2}, "max_iterations", 3, 0.5),
        ({"tol": 0, "max_iterations": 9, "callback": lambda s: s.loss > 0.9}, "callback", 3, 0.5),
        ({"tol": 0, "max_iterations": 9}, "finished", 5, 0.25),
    ],
)
def test_monitor_stops_for_the_right_reason_and_keeps_the_best(options, reason, steps, best):
    with Monitor(State(np.zeros(1)), **options) as monitor:
        for loss in (0.8, 0.5, 0.95, 0.25, 0.4):
            monitor.record(np.array([loss]), loss)
    assert (monitor.stop_reason, len(monitor.history)) == (reason, steps)
    assert monitor.loss == monitor.angles[0] == best
