"""Getting out of local minima, and saying why where that fails."""

import numpy as np
import pytest
from qiskit.circuit.library import efficient_su2, real_amplitudes

import qnfl_qiskit as qnfl
from qnfl_qiskit.optimize.least_squares import levenberg_marquardt
from tests.oracle import qiskit_loss
from tests.problems import full_data, heisenberg_ansatz, problem, with_noise, within_reach

SU2 = efficient_su2(3, reps=2)


def reachable(ansatz, seed):
    return qnfl.random_training_set(within_reach(ansatz, seed), 4, seed=seed)


@pytest.fixture(scope="module")
def stuck():
    """A problem and a seed whose first start ends in a local minimum."""
    runs = (qnfl.train(reachable(SU2, seed), SU2, seed=seed, restarts=0) for seed in range(30))
    return next(run for run in runs if not run.converged)


@pytest.mark.parametrize("optimizer", ["conditioned", "lbfgs"])
@pytest.mark.parametrize("ansatz", [SU2, heisenberg_ansatz(4, 2)], ids=["su2", "heisenberg"])
def test_defaults_find_a_target_within_reach(ansatz, optimizer):
    runs = [qnfl.train(reachable(ansatz, s), ansatz, optimizer=optimizer, seed=s) for s in range(8)]
    assert all(run.converged and run.risk < 1e-4 for run in runs)
    assert max(run.starts for run in runs) > 1
    for run in runs[:3]:
        assert run.loss == pytest.approx(qiskit_loss(run.data, run.circuit), abs=1e-10)


def test_a_run_that_converges_at_once_is_the_same_without_restarts():
    usual, single = (qnfl.train(full_data(), seed=3, **more) for more in ({}, {"restarts": 0}))
    assert usual.starts == 1
    assert np.array_equal(usual.parameters, single.parameters)


def test_one_start_names_local_minima_and_a_seed_fixes_the_restarts(stuck):
    assert stuck.starts == 1
    assert "Give restarts" in stuck.remarks[0]
    assert not any("noisy" in remark for remark in stuck.remarks)
    first, second = (qnfl.train(stuck.data, SU2, seed=stuck.seed) for _ in range(2))
    assert first.converged
    assert np.array_equal(first.parameters, second.parameters)


def test_a_given_start_is_kept_unless_restarts_are_asked_for(stuck):
    options = {"initial_point": stuck.parameters, "seed": 0}
    assert qnfl.train(stuck.data, SU2, **options).starts == 1
    assert qnfl.train(stuck.data, SU2, restarts=200, **options).risk < 1e-4


def test_a_folder_goes_on_with_more_restarts(stuck, tmp_path):
    assert not qnfl.train(stuck.data, SU2, seed=stuck.seed, restarts=0, out=tmp_path).converged
    result = qnfl.train(stuck.data, SU2, seed=stuck.seed, restarts=200, out=tmp_path)
    assert result.risk < 1e-4
    assert qnfl.load_result(tmp_path).starts == result.starts > 1


def test_a_shallow_ansatz_is_blamed_on_depth_and_more_layers_cure_it():
    result = qnfl.train(full_data(), layers=1, seed=0)
    text = " ".join(result.remarks)
    assert not result.converged
    assert f"made {result.starts} starts" in text
    assert "more layers" in text
    assert "noisy" not in text
    assert result.loss == pytest.approx(min(result.history), rel=0.05)
    assert qnfl.train(full_data(), layers=8, seed=0).converged


def test_noisy_pairs_are_blamed_on_noise_alone():
    data = problem(2, 1, 12)
    result = qnfl.train(with_noise(data), seed=0)
    text = " ".join(result.remarks)
    assert "noisy" in text
    assert "layers" not in text
    assert "local" not in text
    assert qnfl.risk(data.target, result.unitary) < 1e-2


def test_the_authors_protocol_makes_one_start():
    with pytest.raises(qnfl.InputError, match="adam makes one start"):
        qnfl.train(full_data(), optimizer="adam", restarts=3)


def test_levenberg_marquardt_follows_rosenbrocks_valley_downhill():
    def rosenbrock(x):
        jacobian = np.array([[-20 * x[0], -1], [10, 0]])
        return np.array([10 * (x[1] - x[0] ** 2), 1 - x[0]]), lambda: jacobian

    steps = list(levenberg_marquardt(rosenbrock, np.array([-1.2, 1])))
    assert np.allclose(steps[-1].x, 1)
    assert len(steps) < 60
    assert np.all(np.diff([step.value for step in steps]) < 0)


def test_a_perfect_fit_has_converged_however_it_was_reached():
    ansatz = heisenberg_ansatz(3, 2)
    for seed in range(60):
        data = qnfl.random_training_set(within_reach(ansatz, seed), 2, 1, "product", seed=seed)
        result = qnfl.train(data, ansatz, seed=seed, restarts=0)
        assert result.converged == (result.risk < 1e-4)


def test_more_layers_are_not_advised_where_they_cannot_help():
    real = qnfl.train(full_data(), real_amplitudes(2, reps=8), seed=0)
    assert "other gates" in real.remarks[1]
    data = qnfl.random_training_set(within_reach(SU2, 0), 10, seed=0)
    noisy = qnfl.train(with_noise(data), SU2, seed=0)
    assert noisy.risk < 0.01
    assert "raise tol" in noisy.remarks[-1]
    assert not any("layers" in remark for remark in noisy.remarks)
