import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Gate, Parameter
from qiskit.circuit.library import (
    PauliEvolutionGate,
    PermutationGate,
    efficient_su2,
    get_standard_gate_name_mapping,
)
from qiskit.quantum_info import Operator, SparsePauliOp, random_clifford

from qnfl_qiskit.circuits.ansatz import u3_cnot_ansatz
from qnfl_qiskit.circuits.lowering import lower
from qnfl_qiskit.engine.choice import unitary_of
from tests.problems import tangled_circuit


@pytest.mark.parametrize("seed", range(4))
def test_shifting_the_lowered_angles_gives_the_gradient_in_the_parameters(seed):
    circuit = tangled_circuit(3, seed)
    lowered = lower(circuit)
    x = np.random.default_rng(seed).normal(size=circuit.num_parameters)
    angles = lowered.free_angles(x)

    def probability(of, values):
        return abs(Operator(of.assign_parameters(values)).data[5, 2]) ** 2

    def difference(of, values, size):
        steps = size * np.eye(len(values))
        return np.array([probability(of, values + s) - probability(of, values - s) for s in steps])

    shifted = difference(lowered.shiftable, angles, np.pi / 2) / 2
    expected = difference(circuit, x, 1e-6) / 2e-6
    np.testing.assert_allclose(lowered.pull_back(x, shifted), expected, atol=1e-7)


STANDARD = {n: g for n, g in get_standard_gate_name_mapping().items() if isinstance(g, Gate)}


@pytest.mark.parametrize("name", STANDARD)
def test_every_standard_gate_keeps_its_matrix_and_phase(name):
    gate, rng = STANDARD[name], np.random.default_rng(1)
    circuit = QuantumCircuit(5)
    circuit.append(gate, rng.permutation(5)[: gate.num_qubits].tolist())
    x = rng.uniform(-3, 3, circuit.num_parameters)
    expected = Operator(circuit.assign_parameters(x)).data
    np.testing.assert_allclose(unitary_of(lower(circuit), x), expected, atol=1e-12)


def test_composite_gates_are_read_by_their_content_not_their_name():
    impostor = QuantumCircuit(2, name="cx", global_phase=0.3)
    impostor.cry(Parameter("a"), 1, 0, ctrl_state=0)
    circuit = QuantumCircuit(3)
    circuit.append(impostor.to_gate(), [2, 0])
    circuit.append(PermutationGate([1, 2, 0]), range(3))
    circuit.append(random_clifford(2, seed=1).to_instruction(), [1, 2])
    circuit.append(PauliEvolutionGate(SparsePauliOp("XY"), Parameter("b")), [0, 1])
    x = np.array([0.7, -1.2])
    expected = Operator(circuit.assign_parameters(x)).data
    np.testing.assert_allclose(unitary_of(lower(circuit), x), expected, atol=1e-12)


def test_parameters_follow_qiskits_order_not_the_gates():
    circuit = QuantumCircuit(1)
    circuit.u(Parameter("t2"), Parameter("t10"), Parameter("t1"), 0)
    x = np.array([0.3, 1.1, 2.0])
    expected = Operator(circuit.assign_parameters(x)).data
    np.testing.assert_allclose(unitary_of(lower(circuit), x), expected, atol=1e-14)


def test_later_edits_do_not_reach_a_lowered_circuit():
    circuit = u3_cnot_ansatz(2, 1)
    lowered = lower(circuit)
    circuit.x(0)
    assert lowered.circuit == u3_cnot_ansatz(2, 1) != circuit
    assert lowered.identity == lower(u3_cnot_ansatz(2, 1)).identity != lower(circuit).identity


def built(*steps):
    circuit = QuantumCircuit(2, 1)
    for name, *arguments in steps:
        getattr(circuit, name)(*arguments)
    return circuit


A = Parameter("a")


@pytest.mark.parametrize(
    ("circuit", "expected"),
    [
        (u3_cnot_ansatz(2, 2), True),
        (efficient_su2(3), True),
        (built(("rzz", 0.2 - A, 0, 1)), True),
        (built(("rx", A, 0), ("ry", A, 1)), False),
        (built(("rx", 2 * A, 0)), False),
        (built(("crz", A, 0, 1)), False),
        (built(("ry", A.sin(), 0)), False),
    ],
)
def test_whether_each_parameter_is_one_angle(circuit, expected):
    assert lower(circuit).parameters_are_angles is expected


@pytest.mark.parametrize(
    ("circuit", "message"),
    [
        (built(("measure", 0, 0)), "holds measure"),
        (built(("h", 0), ("reset", 1)), "holds reset"),
        (built(("initialize", [0, 1], 0)), "must be unitary"),
        (built(("append", Gate("oracle", 1, []), [0])), "cannot be written in u and cx"),
        (built(("u", float("nan"), 0, 0, 0)), "finite real"),
        (QuantumCircuit(1001), "limit is 1 to 1,000"),
    ],
)
def test_circuits_that_are_not_unitary_are_refused(circuit, message):
    with pytest.raises(ValueError, match=message):
        lower(circuit)
