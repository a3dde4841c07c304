import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.circuit.library import efficient_su2
from qiskit.quantum_info import Statevector, random_unitary
from qiskit_aer import AerSimulator

import qnfl_qiskit as qnfl
from qnfl_qiskit.circuits.lowering import lower
from qnfl_qiskit.losses import aer_engine
from qnfl_qiskit.losses.aer_check import aer_check
from tests.oracle import qiskit_loss
from tests.problems import tangled_circuit


def tangled_ansatz():
    a, b = Parameter("a"), Parameter("b")
    circuit = efficient_su2(3, reps=1)
    circuit.cry(a, 2, 0)
    circuit.rzz(a * b, 0, 1)
    circuit.rx(b.sin(), 2)
    circuit.ccx(1, 0, 2)
    return circuit


def problem(ansatz, structure="varying-rank"):
    target = random_unitary(2**ansatz.num_qubits, seed=1)
    data = qnfl.random_training_set(target, 2, rank=3, structure=structure, seed=1)
    return data, np.random.default_rng(2).uniform(0, 2 * np.pi, ansatz.num_parameters)


@pytest.mark.parametrize(
    "ansatz", [qnfl.u3_cnot_ansatz(3, 2), tangled_ansatz(), tangled_circuit(3, 1)]
)
@pytest.mark.parametrize("structure", ["varying-rank", "orthogonal"])
def test_loss_and_gradient_agree_with_qiskit_and_the_engine(ansatz, structure):
    data, angles = problem(ansatz, structure)
    loss = qnfl.FidelityLoss(data, ansatz, "aer_statevector")
    value, gradient = loss.value_and_gradient(angles)
    assert value == pytest.approx(qiskit_loss(data, ansatz.assign_parameters(angles)), abs=1e-10)
    assert loss(angles) == pytest.approx(value, abs=1e-12)
    _, expected = qnfl.FidelityLoss(data, ansatz).value_and_gradient(angles)
    np.testing.assert_allclose(gradient, expected, rtol=0, atol=1e-10)
    zeros = [
        Statevector(each.assign_parameters(angles)).probabilities()[0] for each in loss.circuits
    ]
    assert 1 - np.mean(zeros) == pytest.approx(value, abs=1e-10)


def test_stretches_of_snapshots_change_nothing(monkeypatch):
    ansatz = qnfl.u3_cnot_ansatz(2, 4)
    data, angles = problem(ansatz)
    loss = qnfl.FidelityLoss(data, ansatz, "aer_statevector")
    _, whole = loss.value_and_gradient(angles)
    monkeypatch.setattr(aer_engine, "_SNAPSHOT_BYTES", 1)
    np.testing.assert_allclose(loss.value_and_gradient(angles)[1], whole, atol=1e-13)


def test_a_gradient_takes_two_runs_of_aer(monkeypatch):
    ansatz, runs, run = qnfl.u3_cnot_ansatz(3, 9), [], AerSimulator.run
    monkeypatch.setattr(AerSimulator, "run", lambda *a, **k: runs.append(1) or run(*a, **k))
    data, angles = problem(ansatz)
    qnfl.FidelityLoss(data, ansatz, "aer_statevector").value_and_gradient(angles)
    assert len(runs) == 2


def test_an_ansatz_without_parameters():
    ansatz = QuantumCircuit(2)
    ansatz.ch(1, 0)
    data, angles = problem(ansatz)
    value, gradient = qnfl.FidelityLoss(data, ansatz, "aer_statevector").value_and_gradient(angles)
    assert value == pytest.approx(qiskit_loss(data, ansatz.assign_parameters(angles)), abs=1e-10)
    assert gradient.shape == (0,)


def test_it_trains():
    target = random_unitary(4, seed=3)
    data = qnfl.random_training_set(target, 1, rank=4, amplitudes="equal", seed=1)
    result = qnfl.train(data, backend="aer_statevector", seed=1)
    assert result.converged
    assert qnfl.risk(target, result.unitary) < 1e-5


@pytest.mark.parametrize("ansatz", [qnfl.u3_cnot_ansatz(3, 4), tangled_ansatz()])
def test_the_check_gives_the_loss_of_all_samples(ansatz):
    data, angles = problem(ansatz)
    check = aer_check(data, lower(ansatz), angles)
    assert check.covered == "all samples"
    assert check.loss == pytest.approx(
        qiskit_loss(data, ansatz.assign_parameters(angles)), abs=1e-10
    )
    assert check.difference < 1e-10


def test_a_large_check_takes_one_state_and_tells_trained_from_untrained(monkeypatch):
    monkeypatch.setattr("qnfl_qiskit.losses.aer_check._WHOLE_UNITARY_WORK", 0)
    ansatz = qnfl.u3_cnot_ansatz(3, 14)
    data, angles = problem(ansatz)
    trained = aer_check(data, lower(ansatz), qnfl.train(data, ansatz, seed=1).parameters)
    untrained = aer_check(data, lower(ansatz), angles)
    assert "one state" in trained.covered
    assert abs(trained.loss) < 1e-5 < 0.3 < untrained.loss
    assert max(trained.difference, untrained.difference) < 1e-10
