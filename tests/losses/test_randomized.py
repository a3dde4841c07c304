import numpy as np
import pytest

import qnfl_qiskit as qnfl
from tests.oracle import qiskit_gradient, qiskit_loss

ANSATZ = qnfl.u3_cnot_ansatz(2, 2, "line")
ANGLES = np.random.default_rng(0).uniform(0, 6, ANSATZ.num_parameters)
DATA = qnfl.random_training_set(
    ANSATZ.assign_parameters(ANGLES + 0.4), samples=3, rank=2, structure="varying-rank", seed=3
)


def loss_of(**options):
    return qnfl.FidelityLoss(DATA, ANSATZ, "aer_shots", overlap="randomized", **options)


def test_one_job_gives_the_loss_and_its_gradient_at_any_angles():
    loss = loss_of(shots=16384, seed=1)
    for angles in (ANGLES, ANGLES + 0.4, -ANGLES):
        estimate, exact = loss.estimate(angles), qiskit_loss(DATA, ANSATZ.assign_parameters(angles))
        assert estimate.stderr < 0.02
        assert estimate.value == pytest.approx(exact, abs=4 * estimate.stderr)
    value, gradient = loss.value_and_gradient(ANGLES)
    np.testing.assert_allclose(gradient, qiskit_gradient(DATA, ANSATZ, ANGLES), atol=0.02)
    step = np.random.default_rng(1).normal(size=len(ANGLES)) * 1e-6
    assert loss(ANGLES + step) - value == pytest.approx(gradient @ step, rel=1e-4)
    assert (loss.jobs, loss.shots) == (1, 3 * 16384)


def test_estimates_have_no_bias_and_their_bars_cover():
    result = qnfl.train(DATA, ANSATZ, initial_point=ANGLES, max_iterations=0)
    options = {"overlap": "randomized", "shots": 64}
    measured = [qnfl.evaluate(result, "aer_shots", seed=seed, **options) for seed in range(40)]
    errors = np.array([each.loss - each.exact_loss for each in measured])
    bars = np.array([each.stderr for each in measured])
    assert measured[0].exact_loss > 0.2
    assert abs(errors.mean()) < 3.5 * errors.std() / np.sqrt(len(errors))
    assert 0.7 < errors.std() / bars.mean() < 1.35


def test_a_paid_loss_finds_its_job_again_without_a_seed(ibm, tmp_path):
    values = []
    for _ in range(2):
        with qnfl.FidelityLoss(
            DATA[:1], ANSATZ, "ibm", overlap="randomized", shots=64, out=tmp_path
        ) as loss:
            values.append(loss(ANGLES))
    assert (values[0], len(ibm.jobs)) == (values[1], 1)
