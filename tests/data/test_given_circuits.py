"""A circuit means the same as a target, a state or an ansatz, and on every later path."""

import numpy as np
import pytest
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import Parameter, ParameterVector
from qiskit.quantum_info import Operator
from qiskit.transpiler import CouplingMap

import qnfl_qiskit as qnfl
from qnfl_qiskit.circuits.lowering import lower
from qnfl_qiskit.circuits.qasm import to_qasm3
from qnfl_qiskit.data.io.circuit_files import parse_stored
from qnfl_qiskit.dqnn.pairs import as_pairs
from qnfl_qiskit.engine.choice import unitary_of
from qnfl_qiskit.unitaries import as_target, as_unitary
from tests.data.io.written import written

pytestmark = pytest.mark.filterwarnings("ignore::qnfl_qiskit.Notice")

ANGLES = np.linspace(0.3, 2, 6)
LINE = {"coupling_map": CouplingMap.from_line(156), "seed_transpiler": 1}
LAYOUTS = {
    "swaps left out": {"basis_gates": ["u", "cx"]},
    "routed": {"coupling_map": CouplingMap.from_line(3), "initial_layout": [1, 2, 0]},
    "idle qubits": {"basis_gates": ["rz", "sx", "cz"], **LINE},
    "through ancillas": {"basis_gates": ["rz", "sx", "cz"], "initial_layout": [74, 70, 77], **LINE},
}


def ansatz():
    circuit, angles = QuantumCircuit(3, global_phase=0.4), ParameterVector("t", 6)
    for qubit in range(3):
        circuit.ry(angles[qubit], qubit)
        circuit.crx(angles[3 + qubit], qubit, (qubit + 1) % 3)
    circuit.swap(0, 1)
    circuit.swap(1, 2)
    return circuit


SOURCE = ansatz().assign_parameters(ANGLES)
MATRIX = Operator(SOURCE).data


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_transpiled_circuit_means_its_source(layout):
    circuit = transpile(SOURCE, **LAYOUTS[layout])
    with pytest.warns(qnfl.Notice, match="u.qpy was transpiled"):
        from_file = qnfl.read_target(written("u.qpy", circuit))
    state = qnfl.TrainingSet([circuit], [MATRIX[:, 0]], 3)
    free = lower(transpile(ansatz(), **LAYOUTS[layout]))
    for matrix in (Operator(from_file), as_unitary(circuit), unitary_of(free, ANGLES)):
        np.testing.assert_allclose(matrix, MATRIX, atol=1e-9)
    np.testing.assert_allclose(state.inputs[0], MATRIX[:, 0], atol=1e-9)
    kept = (from_file, as_target(circuit)[1], state.input_circuits[0], free.circuit)
    assert [each.layout for each in kept] == [None] * 4


def test_an_ancilla_that_is_borrowed_and_given_back_is_taken_out():
    circuit = transpile(QuantumCircuit(3), initial_layout=[5, 3, 4], **LINE)
    circuit.cx(5, 9)
    circuit.ccx(9, 3, 4)
    circuit.cx(5, 9)
    np.testing.assert_allclose(as_unitary(circuit), np.eye(8)[[0, 1, 2, 7, 4, 5, 6, 3]], atol=1e-9)


def test_an_ancilla_that_stays_entangled_is_refused():
    circuit = transpile(SOURCE, **LAYOUTS["idle qubits"])
    busy = circuit.layout.final_index_layout()
    circuit.cx(busy[0], next(wire for wire in range(156) if wire not in busy))
    with pytest.raises(qnfl.InputError, match="before transpiling"):
        as_unitary(circuit)


def test_a_circuit_transpiled_with_measurements_gets_a_warning():
    with pytest.warns(qnfl.Notice, match="transpile without them"):
        as_unitary(transpile(SOURCE.measure_all(inplace=False), **LAYOUTS["routed"]))


def test_a_layout_that_an_earlier_version_stored_stays_unused(tmp_path):
    circuit = transpile(SOURCE, **LAYOUTS["routed"])
    (stored,) = parse_stored((tmp_path / written("u.qpy", circuit)).read_bytes(), "u.qpy")
    np.testing.assert_allclose(as_unitary(stored), Operator(circuit), atol=1e-12)


@pytest.mark.parametrize(
    "name", ["u", "cx", "h", "delay", "barrier", "measure", "reset", "initialize"]
)
def test_a_gate_with_a_standard_name_keeps_its_own_meaning(name):
    body = QuantumCircuit(2 if name == "cx" else 1, name=name)
    body.ry(1.0, 0)
    circuit = QuantumCircuit(2, 1)
    circuit.append(body.to_gate(), range(body.num_qubits))
    cos, sin = np.cos(0.5), np.sin(0.5)
    wanted = np.kron(np.eye(2), [[cos, -sin], [sin, cos]])
    for same in (
        circuit,
        qnfl.read_target(written("u.qpy", circuit)),
        qnfl.read_target(written("u.qasm", to_qasm3(circuit))),
        unitary_of(lower(circuit), np.empty(0)),
    ):
        np.testing.assert_allclose(as_unitary(same), wanted, atol=1e-12)
    assert np.allclose(qnfl.TrainingSet.from_target(np.eye(4), circuit).inputs[0], wanted[:, 0])


def test_a_gate_with_a_standard_name_keeps_its_meaning_under_a_modifier():
    body = QuantumCircuit(1, name="rx")
    body.p(Parameter("t"), 0)
    circuit = QuantumCircuit(2)
    circuit.append(body.to_gate().control(annotated=True), [0, 1])
    assert np.allclose(unitary_of(lower(circuit), np.ones(1)), np.diag([1, 1, 1, np.exp(1j)]))


@pytest.mark.parametrize(
    ("outputs", "message"),
    [
        ([0, 1], "plain number"),
        (np.array([[0.3], [-0.7]]), "plain number"),
    ],
)
def test_outputs_that_are_no_state_vectors_are_named(outputs, message):
    with pytest.raises(qnfl.InputError, match=f"outputs holds.*{message}"):
        qnfl.TrainingSet(np.eye(2), outputs, 1)


def test_labels_are_no_outputs_for_a_network_either():
    with pytest.raises(qnfl.InputError, match="plain number"):
        as_pairs(np.eye(2), [1, -1])


@pytest.mark.parametrize("targets", [["a.qasm", "b.qasm"], [SOURCE], (MATRIX, MATRIX)])
def test_a_list_of_targets_is_named(targets):
    with pytest.raises(qnfl.InputError, match="not a list"):
        as_target(targets)
    with pytest.raises(qnfl.InputError, match="one file"):
        qnfl.read_target(targets)
