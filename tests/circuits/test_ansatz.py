import numpy as np
import pytest
from qiskit import QuantumCircuit, qasm3
from qiskit.circuit import Qubit
from qiskit.quantum_info import Operator

from qnfl_qiskit.circuits.ansatz import default_layers, lower_ansatz, u3_cnot_ansatz
from qnfl_qiskit.circuits.qasm import to_qasm3
from qnfl_qiskit.engine.choice import unitary_of


@pytest.mark.parametrize(
    ("qubits", "topology", "cnots"),
    [
        (1, "ring", []),
        (2, "ring", [(0, 1), (1, 0)]),
        (3, "ring", [(0, 1), (1, 2), (2, 0)]),
        (3, "line", [(0, 1), (1, 2)]),
    ],
)
def test_layers_are_those_of_the_paper(qubits, topology, cnots):
    angles = np.random.default_rng(0).normal(size=(2, qubits, 3))
    expected = QuantumCircuit(qubits)
    for layer in angles:
        for qubit, three in enumerate(layer):
            expected.u(*three, qubit)
        for pair in cnots:
            expected.cx(*pair)
    assert u3_cnot_ansatz(qubits, 2, topology).assign_parameters(angles.ravel()) == expected


def turn_a_cnot(circuit):
    circuit.data[-1] = circuit.data[-1].replace(qubits=circuit.data[-1].qubits[::-1])


def swap_parameters(circuit):
    first, second = circuit.parameters[:2]
    circuit.assign_parameters({first: second, second: first}, inplace=True)


@pytest.mark.parametrize(
    "edit",
    [
        lambda circuit: None,
        lambda circuit: circuit.x(0),
        lambda circuit: circuit.add_bits([Qubit()]),
        lambda circuit: setattr(circuit, "global_phase", 0.4),
        lambda circuit: circuit.assign_parameters({circuit.parameters[4]: 0.3}, inplace=True),
        turn_a_cnot,
        swap_parameters,
    ],
)
def test_no_edit_of_the_ansatz_goes_unnoticed(edit):
    circuit = u3_cnot_ansatz(3, 2)
    edit(circuit)
    x = np.random.default_rng(2).normal(size=circuit.num_parameters)
    expected = Operator(circuit.assign_parameters(x)).data
    np.testing.assert_allclose(unitary_of(lower_ansatz(circuit), x), expected, atol=1e-13)


def test_default_depth_follows_what_the_data_fix():
    assert default_layers(6, 64) == 399  # 1.75 x 4096 / 18
    assert default_layers(6, 1) == 13  # 1.75 x 127 / 18
    assert default_layers(3, 8, "line", for_device=True) == 10  # 1.25 x 64 / 8
    assert default_layers(1, 2) == 1


def test_openqasm_keeps_the_order_of_parameters_and_all_digits():
    ansatz = u3_cnot_ansatz(2, 4)
    x = np.random.default_rng(1).normal(size=24)
    x[3] = 1e-9
    bound = ansatz.assign_parameters(x)
    for read in (qasm3.loads(to_qasm3(ansatz)).assign_parameters(x), qasm3.loads(to_qasm3(bound))):
        np.testing.assert_allclose(Operator(read).data, Operator(bound).data, atol=1e-14)
