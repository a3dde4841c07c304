import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.circuit.random import random_circuit
from qiskit.quantum_info import Operator, Statevector, random_statevector, random_unitary

from qnfl_qiskit import InputError, Notice, TrainingSet, analyze, random_target, random_training_set
from qnfl_qiskit.data.states import as_state_rows
from tests.data.states import gaussian, normalised

STATES = normalised(gaussian(np.random.default_rng(1), 3, 8))
TARGET = random_unitary(4, seed=1).data


def circuit_with(*steps, qubits=2):
    circuit = QuantumCircuit(qubits, 1)
    for name, *arguments in steps:
        getattr(circuit, name)(*arguments)
    return circuit


def test_vectors_statevectors_and_circuits_mix():
    target, circuit = random_circuit(2, 4, seed=1), random_circuit(3, 4, seed=2)
    data = TrainingSet.from_target(target, [list(STATES[0]), Statevector(STATES[1]), circuit])
    for given, made in zip([*STATES[:2], circuit], data.outputs, strict=True):
        assert made == Statevector(given).evolve(target, [0, 1])
    assert data.input_circuits == (None, None, circuit)
    assert data.target_circuit == target


def test_matrices_are_system_by_reference():
    data = TrainingSet.from_target(TARGET, Statevector.from_label("110"))
    assert np.argwhere(data.input_matrices).tolist() == [[0, 2, 1]]


def test_loss_is_one_minus_the_mean_fidelity():
    data, other = TrainingSet.from_target(TARGET, STATES), random_unitary(4, seed=2)
    pairs = zip(data.inputs, data.outputs, strict=True)
    fidelities = [abs(made.inner(given.evolve(other, [0, 1]))) ** 2 for given, made in pairs]
    assert data.loss_of(other.data) == pytest.approx(1 - np.mean(fidelities))


@pytest.mark.parametrize("method", ["initialize", "prepare_state"])
def test_listed_amplitudes_in_a_circuit_are_taken_as_listed(method):
    circuit = circuit_with(
        ("h", 2),
        (method, random_statevector(4, seed=1), [3, 0]),
        (method, "r", 1),
        ("cx", 0, 2),
        qubits=4,
    )
    data = TrainingSet.from_target(TARGET, [circuit])
    assert data.inputs[0].equiv(Statevector(circuit))
    assert data.input_circuits == (None,)


def test_a_circuit_as_people_save_it_stands_for_its_gates():
    gates = random_circuit(2, 4, seed=3)
    saved = circuit_with(("reset", [0, 1]), ("barrier",)).compose(gates)
    saved.measure_all()
    with pytest.warns(Notice, match="final measurements"):
        data = TrainingSet.from_target(saved, [saved])
    assert np.allclose(data.target, Operator(gates).data)
    assert data.inputs[0] == Statevector(gates)
    assert data.target_circuit.num_clbits == 0
    assert "measure" in saved.count_ops()


def test_rounding_is_mended_and_mentioned_once():
    with pytest.warns(Notice, match="inputs and outputs") as notices:
        data = TrainingSet(STATES.round(4), STATES.round(4), 2)
    assert len(notices) == 1
    assert np.allclose(np.linalg.norm(np.array(data.inputs), axis=1), 1, atol=1e-15, rtol=0)
    with pytest.warns(Notice, match="nearest unitary"):
        target = random_training_set(TARGET.round(4), 1).target
    assert np.abs(target.conj().T @ target - np.eye(4)).max() < 1e-14
    assert np.abs(target - TARGET).max() < 1e-4


def test_a_set_is_cut_off_from_the_callers_arrays():
    states, target = STATES.copy(), TARGET.copy()
    data = TrainingSet.from_target(target, states)
    states[:], target[:] = 0, 0
    assert np.array_equal(np.array(data.inputs), STATES)
    assert np.array_equal(data.target, TARGET)
    with pytest.raises(ValueError, match="read-only"):
        data.input_matrices[0, 0, 0] = 1


def test_with_target_leaves_the_original_without():
    data = TrainingSet(STATES, STATES, 2)
    assert np.array_equal(data.with_target(TARGET).target, TARGET)
    assert data.target is None


def test_a_bare_cell_shows_a_summary():
    data = random_training_set(TARGET, 40, 2, "varying-rank", seed=1)
    for shown in (repr(data), data._repr_html_()):
        assert "2 system, 2 reference" in shown
        assert "1 to 3, mean 2" in shown


@pytest.mark.parametrize(
    ("states", "message"),
    [
        ([], "empty"),
        (None, "not NoneType"),
        ("01", "not str"),
        (["01", "10"], "not text"),
        ([[1, float("nan")]], "NaN"),
        ([[1, 0], [1, 1]], r"states\[1\] has norm 1.414"),
        ([[0, 0]], "norm 0"),
        ([[1e200, 0]], "norm inf"),
        (STATES.T, "transpose"),
        ([[1, 0, 0]], "power of two"),
        ([[1, 0], [1, 0, 0, 0]], "same qubits"),
        (np.ones((2, 2, 2)), "one state a row"),
        ([QuantumCircuit(40)], "limit for a state"),
        ([circuit_with(("rx", Parameter("a"), 0))], "without values"),
        ([circuit_with(("h", 0), ("reset", 0))], "'reset'"),
        ([circuit_with(("measure", 0, 0), ("h", 0))], "after a measurement"),
    ],
)
def test_bad_states_are_named(states, message):
    with pytest.raises(InputError, match=message):
        as_state_rows(states, "states")


@pytest.mark.parametrize(
    ("target", "message"),
    [
        (np.ones((4, 4)), "not unitary"),
        (TARGET.real, "imaginary part"),
        (np.eye(3), "power of two"),
        (np.eye(4)[:2], "square"),
        ([[1, 0], [0]], "equal length"),
        (np.full((2, 2), np.inf), "NaN"),
        ("target.npy", "read_target"),
        ([["a", "b"], ["c", "d"]], "not text"),
        (QuantumCircuit(30), "at most 12 system qubits"),
        (circuit_with(("initialize", [0, 1], 0)), "no unitary matrix"),
        (np.eye(16), "system alone"),
    ],
)
def test_bad_targets_are_named(target, message):
    with pytest.raises(InputError, match=message):
        TrainingSet.from_target(target, STATES)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: TrainingSet(STATES, STATES[:2], 2), "one output for each input"),
        (lambda: TrainingSet(STATES, STATES, 0), "system_qubits"),
        (lambda: TrainingSet(STATES, STATES, 2, precision=4), "such as 1e-4"),
        (lambda: TrainingSet(STATES, STATES, 2).with_target(np.eye(2)), "system_qubits"),
    ],
)
def test_parts_that_do_not_fit_together_are_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


@pytest.mark.parametrize("which", [slice(1, None, 2), -1, [4, 0], np.arange(5) % 2 == 0])
def test_a_slice_is_the_set_of_those_pairs(which):
    data = random_training_set(random_target(3, 0), 5, 2, "varying-rank", seed=1)
    part, chosen = data[which], np.atleast_1d(np.arange(5)[which])
    assert list(part.inputs) == [data.inputs[index] for index in chosen]
    assert list(part.outputs) == [data.outputs[index] for index in chosen]
    assert analyze(part).schmidt_ranks == [analyze(data).schmidt_ranks[i] for i in chosen]
    assert np.array_equal(part.target, data.target)
    with pytest.raises(InputError, match="picks none"):
        data[5:]
