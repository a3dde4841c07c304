"""The risk that held-out pairs tell, against the true one."""

import numpy as np
import pytest
from qiskit.quantum_info import random_hermitian
from scipy.linalg import expm

import qnfl_qiskit as qnfl
from qnfl_qiskit.analysis.held_out import held_out
from tests.cli.invoke import invoke_json
from tests.oracle import qiskit_loss
from tests.problems import full_data, problem

X = np.array([[0, 1], [1, 0]])


@pytest.mark.parametrize(
    ("samples", "rank", "structure"),
    [(4, 1, "random"), (30, 1, "random"), (6, 3, "random"), (10, 1, "product")],
)
def test_two_error_bars_cover_the_true_risk_and_are_not_idle(samples, rank, structure):
    pulls = []
    for seed in range(90):
        data = problem(3, rank, samples + 1, seed, "random", structure=structure)
        on_one_qubit = np.kron(np.eye(4), X)
        error = [random_hermitian(8, seed=seed).data, on_one_qubit, np.kron(X, np.kron(X, X))]
        learned = data.target @ expm(0.2j * error[seed % 3])
        estimate = held_out(data[1:], data[0], learned)
        pulls.append((estimate.risk - qnfl.risk(data.target, learned)) / estimate.stderr)
    assert np.mean(np.abs(pulls) < 2) >= 0.9
    assert np.mean(np.abs(pulls) < 0.1) < 0.35


def test_one_maximally_entangled_pair_tells_the_risk_itself():
    result = qnfl.train(problem(2, 1, 2, seed=1), validation=full_data(2, 1), seed=0)
    assert result.risk > 0.1
    assert result.estimated_risk == pytest.approx(result.risk)
    assert result.estimated_risk_stderr == 0


@pytest.mark.parametrize("kind", ["seen", "basis", "same support"])
def test_inputs_that_are_not_random_tell_no_risk(kind):
    data = problem(3, 2, 4, structure="dependent") if kind == "same support" else problem(3, 1, 4)
    validation = {
        "seen": data[:2],
        "basis": qnfl.TrainingSet.from_target(data.target, np.eye(8)[:5]),
        "same support": data[2:],
    }[kind]
    result = qnfl.train(data[:2], validation=validation, seed=0)
    assert result.validation_loss == pytest.approx(qiskit_loss(validation, result.circuit))
    assert result.estimated_risk is None
    assert "does not tell the risk" in result.advice[-1]


def test_without_a_target_a_run_keeps_its_estimate_and_trains_as_without_it(tmp_path):
    whole = problem(3, 1, 44)
    data = qnfl.TrainingSet(whole.inputs, whole.outputs, 3)
    data[:4].save(tmp_path / "train.npz")
    data[4:].save(tmp_path / "test.npz")
    files = "--data", tmp_path / "train.npz", "--validation", tmp_path / "test.npz"
    shown = invoke_json("train", *files, "--seed", 2, "--out", tmp_path / "run")
    (tmp_path / "test.npz").unlink()
    result = qnfl.load_result(tmp_path / "run")
    assert shown["risk"] is None
    assert shown["estimated_risk"] == result.estimated_risk
    true_risk = qnfl.risk(whole.target, result.unitary)
    assert abs(result.estimated_risk - true_risk) < 3 * result.estimated_risk_stderr < 0.15
    assert np.allclose(result.parameters, qnfl.train(data[:4], seed=2).parameters)
    assert result.cnots == result.circuit.count_ops()["cx"] == shown["cnots"]


def test_held_out_pairs_of_another_size_are_refused():
    with pytest.raises(qnfl.InputError, match="validation"):
        qnfl.train(problem(2), validation=problem(3))


def test_pairs_that_training_saw_are_left_out_and_a_poor_fit_is_named():
    data = problem(3, 1, 12)
    whole, rest = (qnfl.train(data[:6], validation=part, seed=1) for part in (data, data[6:]))
    assert whole.estimated_risk == rest.estimated_risk
    assert rest.risk > 0.1
    assert "Train on more" in rest.advice[0]
    assert "leaves out 6 pairs" in whole.advice[1]


def test_held_out_pairs_of_another_target_are_mentioned():
    data, other = (qnfl.random_training_set(qnfl.random_target(1, s), 2, seed=s) for s in (1, 2))
    with pytest.warns(qnfl.Notice, match="different targets"):
        qnfl.train(data, validation=other)
