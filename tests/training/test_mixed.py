import numpy as np
import pytest
from qiskit.quantum_info import Kraus, Operator, average_gate_fidelity

import qnfl_qiskit as qnfl
from tests.cli.invoke import invoke, invoke_json
from tests.oracle import half_squared_distances
from tests.problems import densities, leaky_channel, mixed_problems, problem, tangled_circuit

PROBLEMS = mixed_problems()


@pytest.mark.parametrize("backend", ["exact", "aer_statevector"])
@pytest.mark.parametrize("name", PROBLEMS)
def test_loss_and_gradient_against_qiskit(name, backend):
    data, ansatz = PROBLEMS[name], tangled_circuit(2, 1)
    angles, direction = np.random.default_rng(1).normal(size=(2, ansatz.num_parameters))

    def wanted(step):
        bound = Operator(ansatz.assign_parameters(angles + step * direction))
        return half_squared_distances(data, bound).mean()

    value, gradient = qnfl.FidelityLoss(data, ansatz, backend).value_and_gradient(angles)
    assert value == pytest.approx(wanted(0), abs=1e-12)
    assert gradient @ direction == pytest.approx((wanted(1e-5) - wanted(-1e-5)) / 2e-5, abs=1e-7)


@pytest.mark.parametrize("optimizer", ["conditioned", "lbfgs"])
@pytest.mark.parametrize("name", PROBLEMS)
def test_a_run_that_reaches_the_floor_has_converged(name, optimizer):
    result = qnfl.train(PROBLEMS[name], optimizer=optimizer, seed=1, check_on_aer=True)
    assert result.converged
    assert result.starts == 1
    true_loss = half_squared_distances(result.data, result.circuit).mean()
    assert [result.floor, result.aer_check["loss"]] == pytest.approx([true_loss] * 2, abs=1e-6)
    assert result.least_risk or result.risk < 1e-3


@pytest.mark.parametrize("qubits", [1, 3, 4])
def test_two_mixed_inputs_give_the_unitary_through_white_noise(qubits):
    data = problem(qubits, 2**qubits, 2, structure="mixed", amplitudes="random", noise=0.3)
    assert qnfl.train(data, seed=1).risk < 1e-5


def test_faint_states_do_not_converge_by_their_small_loss():
    inputs = np.eye(4) / 4 * (1 - 1e-4) + 1e-4 * densities(3, 2, 1)
    data = qnfl.TrainingSet.from_target(qnfl.random_target(2, 1), inputs)
    result = qnfl.train(data, optimizer="lbfgs", seed=1)
    assert result.history[0] < 1e-8
    assert result.converged
    assert result.risk < 1e-3


def test_a_shallow_ansatz_stays_above_the_floor_and_is_named():
    result = qnfl.train(PROBLEMS["noise beside a reference"], layers=1, restarts=1, seed=1)
    assert not result.converged
    assert result.loss > result.floor + 0.01
    assert "more layers" in " ".join(result.remarks)


def test_the_risk_against_a_channel_stands_beside_the_least(tmp_path):
    channel = leaky_channel(2, 1)
    data = qnfl.random_training_set(channel, 1, 4, amplitudes="equal", seed=1)
    qnfl.train(data, seed=1, out=tmp_path)
    result = qnfl.load_result(tmp_path)
    true_risk = 1 - average_gate_fidelity(channel, Operator(result.circuit))
    assert [result.risk, result.least_risk] == pytest.approx([true_risk] * 2, abs=1e-5)
    assert "least risk" in repr(result)
    assert not result.bound_applies
    few = qnfl.train(qnfl.random_training_set(channel, 2, seed=1), seed=1)
    assert few.risk > few.least_risk + 0.1


def test_training_reads_only_the_pairs():
    data = problem(structure="mixed", amplitudes="random")
    vectors = np.linalg.eigh(data.inputs[0].data).eigenvectors
    commuting = vectors * np.exp(1j * np.arange(4)) @ vectors.conj().T
    other = qnfl.TrainingSet.from_target(data.target @ commuting, data.inputs)
    first, second = (qnfl.train(each, seed=1) for each in (data, other))
    assert qnfl.risk(first.unitary, second.unitary) < 1e-9


def test_held_out_mixed_pairs_give_a_loss_and_claim_no_risk():
    data = problem(samples=5, structure="mixed", amplitudes="random")
    result = qnfl.train(data[0], validation=data[:3], seed=1)
    assert result.validation_loss == pytest.approx(data[1:3].loss_of(result.unitary))
    assert result.estimated_risk is None


def test_from_the_command_line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("channel.npy", Kraus(leaky_channel(1, 1)).data)
    np.savez("inputs.npz", inputs=densities(6, 1, 1))
    run = (
        "train",
        "--target",
        "channel.npy",
        "--data",
        "inputs.npz",
        "--noise",
        0.1,
        "--out",
        "run",
    )
    result = invoke_json(*run, "--seed", 1)
    assert result["converged"]
    assert result["least_risk"] < result["risk"] < result["least_risk"] + 0.02
    assert invoke_json(*run) == result
    assert invoke("plot", "run")[0] == 0
    assert [path.name for path in tmp_path.glob("run/*.png")] == ["loss.png"]
    report = invoke_json("analyze", "--qubits", 2, "--structure", "mixed", "--rank", 4)
    assert report["expected_risk"] == pytest.approx(0.6)


def test_a_study_of_noise_on_shots_uses_one_method_throughout(tmp_path, inline):
    study = {"qubits": 1, "samples": 3, "noise": [0, 0.3], "backend": "aer_shots", "repetitions": 1}
    rows = qnfl.sweep(study, tmp_path, workers=1, progress=False).summary
    assert [row["optimizer"] for row in rows] == ["tomography"] * 2
