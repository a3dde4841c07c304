import multiprocessing

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.circuit.library import QFTGate, efficient_su2
from qiskit.quantum_info import Operator, average_gate_fidelity
from qiskit_machine_learning import optimizers
from qiskit_machine_learning.utils import algorithm_globals

import qnfl_qiskit as qnfl
from tests.oracle import qiskit_loss
from tests.problems import full_data


def rows(states):
    return np.array([state.data for state in states])


def test_the_papers_full_size():
    target = qnfl.random_target(6, 1)
    data = qnfl.random_training_set(target, 32, 2, "varying-rank", seed=1)
    steps = []
    result = qnfl.train(data, layers=400, seed=1, callback=steps.append)
    loss = qnfl.FidelityLoss(data, result.ansatz)
    assert result.converged
    assert result.evaluations < 60
    assert result.loss == pytest.approx(loss(result.parameters), abs=1e-13)
    assert result.loss < 1e-6
    assert result.risk < 1e-4
    for step in steps[::6]:  # these come from float32 sweeps
        assert step.loss == pytest.approx(loss(step.angles), rel=1e-3)


def test_result_agrees_with_qiskit():
    data = qnfl.random_training_set(qnfl.random_target(3, 2), 2, 2, seed=2)
    result = qnfl.train(data, seed=2)
    trained = Operator(result.circuit)
    np.testing.assert_allclose(result.unitary, trained.data, atol=1e-12)
    assert result.risk == pytest.approx(1 - average_gate_fidelity(trained, Operator(data.target)))
    assert result.loss == pytest.approx(
        qiskit_loss(data, result.ansatz.assign_parameters(result.parameters)), abs=1e-12
    )
    assert f"{result.risk:.4f}" in repr(result)
    assert "optimizer conditioned, backend exact" in result._repr_html_()


@pytest.mark.parametrize("qubits", [1, 2, 3, 4])
@pytest.mark.parametrize("for_device", [False, True])
def test_default_depth_learns_a_structured_target(qubits, for_device):
    circuit = QuantumCircuit(qubits)
    circuit.append(QFTGate(qubits), range(qubits))
    data = qnfl.random_training_set(circuit, 2**qubits, seed=3)
    result = qnfl.train(data, for_device=for_device, seed=3)
    assert result.topology == ("line" if for_device else "ring")
    assert result.converged
    assert result.risk < 1e-5


def test_users_own_ansatz():
    result = qnfl.train(full_data(3), efficient_su2(3, reps=20), seed=1)
    assert result.converged
    assert result.risk < 1e-5


@pytest.mark.parametrize(
    "optimizer",
    [
        "conditioned",
        "lbfgs",
        "adam",
        "spsa",
        "nft",
        optimizers.L_BFGS_B(),
        optimizers.COBYLA(maxiter=300),
        optimizers.ADAM(maxiter=300, lr=0.1),
        optimizers.SPSA(maxiter=300),
        optimizers.GradientDescent(maxiter=300, learning_rate=1.0),
    ],
    ids=lambda optimizer: optimizer if isinstance(optimizer, str) else type(optimizer).__name__,
)
def test_every_optimizer_descends_and_calls_back_alike(optimizer):
    data, steps = full_data(1), []
    result = qnfl.train(data, optimizer=optimizer, seed=1, tol=1e-3, callback=steps.append)
    loss = qnfl.FidelityLoss(data, result.ansatz)
    assert result.converged
    assert [step.step for step in steps] == list(range(len(result.history)))
    assert [loss(step.angles) for step in steps] == pytest.approx(result.history, abs=1e-12)

    stopped = qnfl.train(data, optimizer=optimizer, seed=1, tol=0, callback=lambda s: s.step == 2)
    assert (stopped.stop_reason, stopped.converged) == ("callback", False)
    assert stopped.history == result.history[:3]


def test_seed_repeats_a_run_and_global_state_is_left_alone():
    algorithm_globals.random_seed = 5
    before = algorithm_globals.random.bit_generator.state
    drawn = qnfl.train(full_data(), optimizer="spsa", max_iterations=5)
    again = qnfl.train(full_data(), optimizer="spsa", max_iterations=5, seed=drawn.seed)
    assert np.array_equal(drawn.parameters, again.parameters)
    assert algorithm_globals.random.bit_generator.state == before


def test_ctrl_c_keeps_the_best_angles():
    def interrupt(step):
        if step.step == 4:
            raise KeyboardInterrupt

    data = full_data()
    result = qnfl.train(data, optimizer="adam", seed=1, callback=interrupt)
    assert (result.stop_reason, result.converged) == ("interrupted", False)
    assert qiskit_loss(data, result.ansatz.assign_parameters(result.parameters)) == pytest.approx(
        min(result.history)
    )


@pytest.mark.parametrize("seed", range(4))
def test_rounded_data_train_and_keep_their_ranks(seed):
    target = qnfl.random_target(3, seed)
    exact = qnfl.random_training_set(target, 3, 3, amplitudes=[0.9, 0.4, 0.01], seed=seed)
    with pytest.warns(qnfl.Notice):
        data = qnfl.TrainingSet(rows(exact.inputs).round(4), rows(exact.outputs).round(4), 3)
    result = qnfl.train(data, seed=seed)
    assert list(result.report.schmidt_ranks) == [3, 3, 3]
    assert result.converged
    assert qnfl.risk(target, result.unitary) < 1e-3


def noisy_data():
    exact = qnfl.random_training_set(qnfl.random_target(3, 1), 6, 2, seed=1)
    outputs = rows(exact.outputs) + np.random.default_rng(1).normal(0, 0.03, (6, 16))
    return qnfl.TrainingSet(exact.inputs, outputs / np.linalg.norm(outputs, axis=1)[:, None], 3)


@pytest.mark.parametrize("optimizer", ["conditioned", "lbfgs"])
@pytest.mark.parametrize("trouble", ["noise", "shallow"])
def test_unreachable_zero_ends_at_a_minimum_and_says_so(optimizer, trouble):
    data, layers = (noisy_data(), None) if trouble == "noise" else (full_data(3), 3)
    result = qnfl.train(data, layers=layers, optimizer=optimizer, seed=1)
    value, gradient = qnfl.FidelityLoss(data, result.ansatz).value_and_gradient(result.parameters)
    assert (result.converged, result.stop_reason) == (False, "minimum")
    assert result.loss == pytest.approx(value)
    assert value > 1e-3
    assert np.abs(gradient).max() < 1e-4
    assert "Not converged" in repr(result)


def test_noisy_pairs_converge_within_a_tolerance_that_allows_for_them():
    assert qnfl.train(noisy_data(), tol=0.05, seed=1).converged


def measured():
    circuit = qnfl.u3_cnot_ansatz(2, 1)
    circuit.measure_all()
    return circuit


def controlled():
    circuit = QuantumCircuit(2)
    circuit.crx(Parameter("a"), 0, 1)
    return circuit


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ansatz": measured()}, "holds measure"),
        ({"ansatz": qnfl.u3_cnot_ansatz(3, 1)}, "has 3 qubits"),
        ({"ansatz": QuantumCircuit(2)}, "no parameters"),
        ({"ansatz": controlled(), "layers": 2}, "not both"),
        ({"ansatz": controlled(), "optimizer": "nft"}, "nft needs"),
        ({"ansatz": "ring"}, "must be a QuantumCircuit"),
        ({"layers": 0}, "layers must be at least 1"),
        ({"layers": 10**9}, "limit is"),
        ({"topology": "star"}, "Unknown topology"),
        ({"optimizer": "adm"}, "Did you mean 'adam'"),
        ({"optimizer": "likelihood"}, "does not run on"),
        ({"optimizer": optimizers.SPSA}, "Optimizer object"),
        ({"tol": float("nan")}, "tol must be finite"),
        ({"seed": -1}, "seed must be at least 0"),
        ({"initial_point": [0.0]}, "initial_point must be"),
        ({"backend": "quantum"}, "Unknown backend"),
    ],
)
def test_bad_options_are_refused_before_a_folder_is_made(options, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        qnfl.train(full_data(), out=tmp_path / "run", **options)
    assert not (tmp_path / "run").exists()


def test_no_optimizer_spends_shots_in_other_processes(monkeypatch):
    monkeypatch.setattr(multiprocessing, "cpu_count", lambda: 4)
    monkeypatch.setattr(multiprocessing, "Process", lambda **_: pytest.fail("forked"))
    optimizer = optimizers.P_BFGS()
    result = qnfl.train(full_data(1), backend="aer_shots", optimizer=optimizer, budget=4000, seed=1)
    assert 0 < result.shots <= 4000


@pytest.mark.parametrize("seed", range(6))
def test_tolerance_of_zero_does_not_blame_the_ansatz(seed):
    result = qnfl.train(full_data(seed=seed), tol=0, seed=seed)
    assert result.loss < 1e-14
    assert result.converged == (result.loss == 0)
    assert result.converged or "float64" in " ".join(result.remarks)


@pytest.mark.parametrize("noise", [0, 5e-4])
def test_conditioned_warns_where_a_weak_link_magnifies_noise(noise):
    inputs = np.array([[1, 1e-3], [0, 1]]) @ qnfl.random_target(1, seed=1)
    outputs = inputs @ qnfl.random_target(1, seed=2) + noise * np.array([[0.3, 1j], [0, 0]])
    inputs, outputs = (m / np.linalg.norm(m, axis=1, keepdims=True) for m in (inputs, outputs))
    result = qnfl.train(qnfl.TrainingSet(inputs, outputs, system_qubits=1), seed=1)
    assert result.converged
    assert ("weak overlap" in str(result)) == (noise > 0)


@pytest.mark.parametrize("distance", [0.003, 0.3])
def test_where_the_matrix_is_dear_the_risk_is_estimated_and_no_matrix_is_saved(
    distance, monkeypatch, tmp_path
):
    monkeypatch.setattr("qnfl_qiskit.training.result._DEAR_WORK", 0)
    ansatz, rng = qnfl.u3_cnot_ansatz(9, 1), np.random.default_rng(0)
    angles, step = rng.normal(size=(2, ansatz.num_parameters))
    data = qnfl.random_training_set(ansatz.assign_parameters(angles), 1, seed=1)
    start = angles + distance * step
    result = qnfl.train(data, ansatz, initial_point=start, max_iterations=0, out=tmp_path)
    assert "unitary" not in vars(result)
    assert not (tmp_path / "unitary.npy").exists()
    assert "64 random states" in repr(result)
    assert qnfl.load_result(tmp_path).risk == result.risk
    assert result.risk == pytest.approx(qnfl.risk(data.target, result.circuit), rel=0.02)
