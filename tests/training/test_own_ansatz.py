"""Users' own circuits mean the same on every backend, and in a saved run."""

import numpy as np
import pytest
from qiskit import QuantumCircuit, qasm3
from qiskit.circuit import Parameter, ParameterVector, library
from qiskit.quantum_info import (
    Operator,
    SparsePauliOp,
    random_clifford,
    random_hermitian,
    random_statevector,
    random_unitary,
)
from scipy.linalg import expm

import qnfl_qiskit as qnfl
from tests.oracle import qiskit_loss
from tests.problems import problem

TIME = Parameter("t")
NEAR_IDENTITY = expm(1e-5j * random_hermitian(4, seed=1).data)


def composite(name):
    circuit = QuantumCircuit(1, name=name, global_phase=TIME / 3)
    circuit.ry(0.3, 0)
    return circuit.to_instruction()


GATES = {
    "near a CNOT": library.UnitaryGate(library.CXGate().to_matrix() @ NEAR_IDENTITY),
    "short evolution": library.HamiltonianGate(random_hermitian(4, seed=2), 1e-5),
    "annotated": library.UnitaryGate(NEAR_IDENTITY).inverse(annotated=True),
    "state": library.StatePreparation(random_statevector(4, seed=1)),
    "isometry": library.Isometry(random_unitary(4, seed=1).data, 0, 0),
    "permutation": library.PermutationGate([1, 0]),
    "clifford": random_clifford(2, seed=1),
    "commuting": library.PauliEvolutionGate(SparsePauliOp(["XY", "YX", "II"], [1, 2, 3]), TIME),
    "named h": composite("h"),
    "idle": library.IGate(),
}


def around(*gates):
    circuit, angles = QuantumCircuit(2, 2), ParameterVector("a", 4)  # with idle classical bits
    circuit.ry(angles[0], 0)
    circuit.rx(angles[1], 1)
    for gate in gates:
        circuit.append(gate, range(gate.num_qubits))
    circuit.rx(angles[2], 0)
    circuit.ry(angles[3], 1)
    return circuit


@pytest.mark.parametrize("name", GATES)
def test_every_backend_gives_qiskits_loss(name):
    data, ansatz = problem(rank=2), around(GATES[name])
    x = np.random.default_rng(1).uniform(0, 3, ansatz.num_parameters)
    expected = qiskit_loss(data, ansatz.assign_parameters(x))
    for backend in ("exact", "aer_statevector"):
        assert qnfl.FidelityLoss(data, ansatz, backend)(x) == pytest.approx(expected, abs=1e-10)
    measured = qnfl.FidelityLoss(data, ansatz, "aer_shots", seed=1).estimate(x)
    assert abs(measured.value - expected) < 4 * measured.stderr


@pytest.mark.parametrize("names", [*([name] for name in GATES), ["isometry", "named h"]], ids=str)
def test_saved_run_opens_whole(tmp_path, names):
    ansatz = around(*map(GATES.get, names))
    result = qnfl.train(problem(), ansatz, max_iterations=2, out=tmp_path, check_on_aer=True)
    expected = Operator(ansatz.assign_parameters(result.parameters))
    assert result.aer_check["difference"] < 1e-9
    np.testing.assert_allclose(qnfl.load_result(tmp_path).unitary, expected.data, atol=1e-9)
    assert Operator(qasm3.load(tmp_path / "circuit.qasm")).equiv(expected)


def test_target_that_qpy_cannot_hold_is_kept_as_a_matrix(tmp_path):
    target = QuantumCircuit(2)
    target.append(GATES["isometry"], [0, 1])
    result = qnfl.train(qnfl.random_training_set(target, 2, seed=1), out=tmp_path)
    assert qnfl.load_result(tmp_path).risk == pytest.approx(result.risk)


def test_evolution_whose_circuit_is_not_its_matrix_is_refused():
    ansatz = around(library.PauliEvolutionGate(SparsePauliOp(["XY", "ZI"]), TIME))
    with pytest.raises(ValueError, match="do not commute"):
        qnfl.FidelityLoss(problem(), ansatz)
    product, x = ansatz.decompose("PauliEvolution"), np.arange(5.0)
    expected = qiskit_loss(problem(), product.assign_parameters(x))
    assert qnfl.FidelityLoss(problem(), product)(x) == pytest.approx(expected)


def test_matrix_that_depends_on_a_parameter_is_refused():
    with pytest.raises(ValueError, match="cannot be written in u and cx"):
        qnfl.FidelityLoss(problem(), around(library.HamiltonianGate(np.eye(4), TIME)))
