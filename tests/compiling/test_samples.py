import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit.random import random_circuit
from qiskit.quantum_info import Operator, Statevector, random_statevector, random_unitary

import qnfl_qiskit as qnfl
from qnfl_qiskit.compiling.samples import floor_pair, loss_body, sample_pairs
from tests.oracle import cnots, exact_fidelities
from tests.problems import ising_step, schmidt_state

TARGET = random_unitary(4, seed=5).data


def assert_same_fidelities(data, pairs, tolerance):
    ansatz = random_circuit(data.system_qubits, 4, seed=2)
    found = [
        abs(Statevector(pair.output_circuit).inner(Statevector(loss_body(pair, ansatz)))) ** 2
        for pair in pairs
    ]
    np.testing.assert_allclose(found, exact_fidelities(data, ansatz), rtol=0, atol=tolerance)
    for pair in pairs:
        assert Statevector(pair.input_circuit).equiv(pair.input_matrix.T.ravel(), atol=1e-9)


@pytest.mark.parametrize(("rank", "kept"), [(1, 0), (2, 1), (3, 2), (4, 2)])
def test_the_reference_is_cut_to_the_rank(rank, kept):
    state = schmidt_state(np.arange(1, rank + 1), 2, 3, seed=rank)
    data = qnfl.TrainingSet.from_target(TARGET, [state])
    pairs = sample_pairs(data)
    assert pairs[0].input_circuit.num_qubits == pairs[0].output_circuit.num_qubits == 2 + kept
    assert_same_fidelities(data, pairs, 1e-9)


@pytest.mark.parametrize(("fit", "tolerance"), [(True, 1e-6), (False, 1e-10)])
@pytest.mark.parametrize("faint", [0, 1e-7, 4e-4, 1e-2])
def test_outputs_that_differ_on_the_reference(faint, fit, tolerance):
    inputs = [schmidt_state([1, 0.5, faint][: 2 + seed], 2, 3, seed) for seed in range(2)]
    outputs = [random_statevector(32, seed=seed) for seed in range(2)]
    data = qnfl.TrainingSet(inputs, outputs, system_qubits=2)
    assert_same_fidelities(data, sample_pairs(data, fit), tolerance)


@pytest.mark.filterwarnings("ignore:The norms")
def test_rounding_to_four_digits_adds_no_qubit():
    exact = qnfl.TrainingSet.from_target(TARGET, [schmidt_state([1, 0.6], 2, 2, seed=1)])
    rounded = [np.round([side[0].data], 4) for side in (exact.inputs, exact.outputs)]
    data = qnfl.TrainingSet(*rounded, system_qubits=2)
    pairs = sample_pairs(data)
    assert pairs[0].input_circuit.num_qubits == 3
    assert_same_fidelities(data, pairs, 1e-6)
    assert_same_fidelities(data, sample_pairs(data, fit=False), 1e-10)


def test_a_maximally_entangled_input_becomes_bell_pairs():
    data = qnfl.random_training_set(TARGET, samples=1, rank=4, amplitudes="equal", seed=1)
    (pair,) = sample_pairs(data)
    assert cnots(pair.input_circuit) == 2
    np.testing.assert_allclose(pair.input_matrix, np.eye(4) / 2, atol=1e-12)


def test_given_circuits_are_used_only_where_they_are_shorter():
    target, state = QuantumCircuit(3), QuantumCircuit(4)
    target.h(1)
    target.cx(1, 2)
    state.ry(0.8, 0)
    state.cx(0, 3)
    state.rx(0.4, 1)
    state.cx(0, 1)
    data = qnfl.TrainingSet.from_target(target, [state])
    pairs = sample_pairs(data)
    assert (cnots(pairs[0].input_circuit), cnots(pairs[0].output_circuit)) == (2, 3)
    assert_same_fidelities(data, pairs, 1e-9)

    deep = qnfl.TrainingSet.from_target(
        random_circuit(3, 20, seed=1), [random_circuit(4, 20, seed=2)]
    )
    pairs = sample_pairs(deep)
    assert cnots(pairs[0].input_circuit) == cnots(pairs[0].output_circuit) <= 7
    assert_same_fidelities(deep, pairs, 1e-9)


def test_a_target_circuit_does_not_replace_outputs_that_differ_from_it():
    states = [random_statevector(8, seed=seed) for seed in range(2)]
    data = qnfl.TrainingSet(states[:1], states[1:], system_qubits=3).with_target(QuantumCircuit(3))
    assert_same_fidelities(data, sample_pairs(data), 1e-9)


def test_the_floor_has_the_pairs_shape_and_no_loss():
    (pair,) = sample_pairs(qnfl.random_training_set(TARGET, samples=1, rank=3, seed=1))
    unitary = random_unitary(4, seed=9)
    floor = floor_pair(pair, unitary.data)
    assert floor.output_circuit.count_ops() == pair.output_circuit.count_ops()
    assert Statevector(pair.input_circuit).evolve(unitary, [0, 1]).equiv(floor.output_circuit)


@pytest.mark.parametrize("qubits", [3, 5, 7])
def test_bell_pairs_and_products_need_no_more_cnots_at_any_size(qubits):
    target = ising_step(qubits).assign_parameters(np.linspace(0.2, 1.3, 2 * qubits - 1))
    designs = {qubits: {"rank": 2**qubits, "amplitudes": "equal"}, 0: {"structure": "product"}}
    for expected, design in designs.items():
        (pair,) = sample_pairs(qnfl.random_training_set(target, 1, seed=1, **design))
        assert cnots(pair.input_circuit) == expected
        assert cnots(pair.output_circuit) <= expected + 2 * (qubits - 1)
        assert Statevector(pair.input_circuit).equiv(pair.input_matrix.T.ravel())
        assert Statevector(pair.output_circuit).equiv(
            (Operator(target).data @ pair.input_matrix).T.ravel()
        )
