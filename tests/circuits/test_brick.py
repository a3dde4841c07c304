import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.circuit.library import (
    CXGate,
    CZGate,
    RXGate,
    RXXGate,
    RZGate,
    RZZGate,
    SwapGate,
    iSwapGate,
)
from qiskit.quantum_info import Operator, random_unitary

import qnfl_qiskit as qnfl
from qnfl_qiskit.circuits.brick import Wall
from qnfl_qiskit.circuits.cartan import near_identity
from qnfl_qiskit.circuits.packing import lower_initial, packed
from tests.chains import evolution, hamiltonian, product_pairs, random_wall
from tests.problems import full_data


def distance(circuit, wall, angles):
    wanted, made = (
        Operator(circuit).data,
        Operator(wall.ansatz.circuit.assign_parameters(angles)).data,
    )
    return np.abs(made * np.exp(1j * np.angle(np.vdot(made, wanted))) - wanted).max()


def test_any_gate_becomes_three_cnots_however_special():
    rng, wall = np.random.default_rng(0), Wall(2, 1)
    special = [
        CXGate(),
        CZGate(),
        SwapGate(),
        iSwapGate(),
        RZZGate(1e-9),
        RZZGate(0),
        RZZGate(1.66),
    ]
    gates = [gate.to_matrix() for gate in special] + [random_unitary(4, rng).data for _ in range(9)]
    assert wall.ansatz.circuit.count_ops()["cx"] == 3
    for gate in gates:
        for spread in (0, 1e-13, 1e-8, 1e-4):
            near = gate @ near_identity(1, spread, rng)
            assert distance(Operator(near[0]).reverse_qargs(), wall, wall.angles_of(near)) < 1e-11


@pytest.mark.parametrize(
    ("qubits", "layers", "first"), [(5, 3, 0), (4, 4, 1), (3, 1, 0), (6, 2, 1)]
)
@pytest.mark.parametrize("more", [None, 1, 2])
def test_a_wall_of_any_gates_is_packed_exactly_and_into_as_many_layers(qubits, layers, first, more):
    circuit = random_wall(qubits, layers, first=first)
    circuit.rx(0.3, range(qubits))
    wall = packed(lower_initial(circuit), more and layers + more)
    assert wall.layers == layers + (more or 0)
    assert distance(circuit, wall, wall.initial) < 1e-10


@pytest.mark.parametrize("steps", [1, 2, 4])
def test_gates_that_commute_are_moved_so_that_a_trotter_step_adds_one_layer(steps):
    circuit = evolution(hamiltonian(6), 1.1, steps)
    wall = packed(lower_initial(circuit), None)
    assert wall.layers == steps + 2
    assert distance(circuit.decompose(), wall, wall.initial) < 1e-10


@pytest.mark.parametrize("seed", range(10))
def test_packing_keeps_the_meaning_of_random_circuits_in_which_much_commutes(seed):
    rng, circuit = np.random.default_rng(seed), QuantumCircuit(5)
    for _ in range(40):
        pair = rng.permutation(rng.integers(4) + np.arange(2)).tolist()
        angle = rng.normal()
        gates = [RZZGate(angle), RXXGate(angle), CZGate(), CXGate(), RZGate(angle), RXGate(angle)]
        gate = gates[rng.integers(len(gates))]
        circuit.append(gate, pair[: gate.num_qubits])
    wall = packed(lower_initial(circuit), None)
    assert distance(circuit, wall, wall.initial) < 1e-10


@pytest.mark.parametrize("qubits", [1, 2, 3])
def test_the_default_wall_learns_any_narrow_target(qubits):
    result = qnfl.train(full_data(qubits), topology="brick", seed=1)
    assert result.risk < 1e-5
    public = qnfl.u3_cnot_ansatz(qubits, result.layers, "brick")
    assert public.assign_parameters(result.parameters) == result.circuit


def test_a_narrow_training_starts_at_the_initial_circuit_which_is_part_of_the_run(tmp_path):
    coarse = evolution(hamiltonian(4), 1)
    data = product_pairs(evolution(hamiltonian(4), 1, 20).decompose(), 6)
    result = qnfl.train(data, initial_circuit=coarse, max_iterations=60, seed=1, out=tmp_path)
    assert result.history[0] == pytest.approx(data.loss_of(Operator(coarse.decompose()).data))
    assert (result.topology, result.layers) == ("brick", 3)
    assert result.risk < qnfl.risk(data.target, coarse.decompose()) / 10
    with pytest.raises(qnfl.InputError, match="initial_circuit is"):
        qnfl.train(data, initial_circuit=evolution(hamiltonian(4), 0.9), seed=1, out=tmp_path)


def circuit_with(qubits, name, *arguments):
    circuit = QuantumCircuit(qubits)
    getattr(circuit, name)(*arguments)
    return circuit


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"layers": 2}, "needs 3 brick layers, and layers is 2"),
        ({"topology": "ring"}, "starts the topology 'brick'"),
        ({"ansatz": qnfl.u3_cnot_ansatz(3, 1)}, "as initial_point"),
        ({"initial_point": [0.0]}, "not both"),
        ({"initial_circuit": circuit_with(3, "cx", 2, 0)}, "not on a line.*qubits 0 and 2"),
        ({"initial_circuit": circuit_with(3, "rx", Parameter("a"), 0)}, "without values"),
        ({"initial_circuit": QuantumCircuit(4)}, "has 4 qubits"),
        ({"initial_circuit": "start.qasm"}, "must be a QuantumCircuit"),
    ],
)
def test_an_initial_circuit_that_cannot_start_the_wall_is_refused(options, message):
    with pytest.raises(qnfl.InputError, match=message):
        qnfl.train(full_data(3), **{"initial_circuit": random_wall(3, 3), **options})
