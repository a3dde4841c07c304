import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.quantum_info import Statevector, random_statevector
from qiskit_aer import AerSimulator

import qnfl_qiskit as qnfl
from qnfl_qiskit import InputError, Notice, TrainingSet
from qnfl_qiskit.data.training_set import read_training_set
from tests.chains import (
    evolution,
    hamiltonian,
    infidelity,
    product_pairs,
    random_tensors,
    random_wall,
    vector_of,
)

N = 13
TARGET = random_wall(N, 3)
DATA = product_pairs(TARGET, 4)
RNG = np.random.default_rng(0)
TENSORS = random_tensors(N, 3, RNG)
ZEROS = [[1, 0]] * N


def test_random_pairs_are_product_states_and_what_the_target_makes_of_them():
    assert isinstance(DATA, TrainingSet)
    assert (len(DATA), DATA.system_qubits, DATA.has_product_inputs) == (4, N, True)
    for given, made in zip(DATA.inputs, DATA.outputs, strict=True):
        wanted = Statevector(vector_of(given)).evolve(TARGET).data
        assert infidelity(vector_of(made), wanted) <= DATA.truncation_error + 1e-13
    assert product_pairs(TARGET, 2).fingerprint == DATA[:2].fingerprint != DATA[2:].fingerprint


def test_a_bare_evolution_gate_is_a_target_and_its_error_is_stated():
    data = product_pairs(evolution(hamiltonian(N), 1).data[0].operation, 1)
    assert 0 < data.truncation_error == data.loss_floor < 1e-7
    assert f"truncation error  {data.truncation_error:.0e}" in repr(data)


def test_inputs_and_outputs_may_be_circuits():
    prepared = QuantumCircuit(N)
    prepared.initialize(random_statevector(8, 1), [5, 2, 3])
    prepared.prepare_state("+r", [0, 1])
    prepared.compose(random_wall(N, 1, seed=2), inplace=True)
    whole = prepared.compose(TARGET)
    for data in (TrainingSet.from_target(TARGET, prepared), TrainingSet([prepared], [whole], N)):
        assert not data.has_product_inputs
        assert infidelity(vector_of(data.inputs[0]), Statevector(prepared).data) < 1e-10
        assert infidelity(vector_of(data.outputs[0]), Statevector(whole).data) < 1e-10


def test_tensors_may_be_in_any_gauge_or_as_aer_saves_them():
    circuit = TARGET.copy()
    circuit.save_matrix_product_state("state")
    saved = AerSimulator(method="matrix_product_state").run(circuit).result().data()["state"]
    data = TrainingSet([ZEROS, ZEROS], [TENSORS, saved], system_qubits=N)
    assert infidelity(vector_of(data.outputs[0]), vector_of(TENSORS)) < 1e-13
    assert infidelity(vector_of(data.outputs[1]), Statevector(TARGET).data) < 1e-10
    assert data[1].fingerprint == TrainingSet.from_target(TARGET, [ZEROS]).fingerprint


def test_rounded_tensors_are_normalised_with_a_notice():
    with pytest.warns(Notice, match="norms of outputs"):
        data = TrainingSet([ZEROS], [[TENSORS[0] * 1.001, *TENSORS[1:]]], N)
    assert np.linalg.norm(vector_of(data.outputs[0])) == pytest.approx(1, abs=1e-13)


def test_a_slice_saves_and_loads_with_every_bit(tmp_path):
    data = product_pairs(evolution(hamiltonian(N), 1), 3)
    data[[2, 0]].save(tmp_path / "pairs.npz")
    loaded = TrainingSet.load(tmp_path / "pairs.npz")
    assert (len(loaded), loaded.truncation_error) == (2, data.truncation_error)
    for side in ("inputs", "outputs"):
        pairs = zip(getattr(loaded, side)[0].tensors, getattr(data, side)[2].tensors, strict=True)
        assert all(np.array_equal(*pair) for pair in pairs)
    with pytest.raises(InputError, match="picks none"):
        data[3:]


def test_a_file_of_bare_inputs_takes_a_target_and_a_wrong_one_is_noticed(tmp_path):
    factors = np.array([state.tensors for state in DATA.inputs]).reshape(4, N, 2)
    np.savez(tmp_path / "inputs.npz", inputs=factors)
    assert read_training_set(tmp_path / "inputs.npz", TARGET).fingerprint == DATA.fingerprint
    DATA.save(tmp_path / "pairs.npz")
    with pytest.warns(Notice, match="does not make the outputs"):
        read_training_set(tmp_path / "pairs.npz", TARGET.reverse_bits())


@pytest.mark.parametrize(
    ("outputs", "message"),
    [
        ([], "empty"),
        ("outputs.npz", "is a single str"),
        (np.array(1), "is a single ndarray"),
        ([TENSORS, TENSORS], "one output for each input"),
        ([TENSORS[:-1]], "has 12 entries"),
        ([np.eye(1, 2**N)[0]], "State vectors are for at most 12"),
        ([Statevector.from_int(0, 2**N)], "State vectors are for at most 12"),
        ([[each.transpose(1, 0, 2) for each in TENSORS]], "has the shape"),
        ([[2 * TENSORS[0], *TENSORS[1:]]], "norm 2, not 1"),
        ([[0 * TENSORS[0], *TENSORS[1:]]], "norm 0, not 1"),
        ([[np.nan * TENSORS[0], *TENSORS[1:]]], "NaN"),
        ([np.ones((N, 2, 2, 2))], "Both ends need dimension 1"),
        ([[np.ones((1, 2, 129)), np.ones((129, 2, 1)), *ZEROS[2:]]], "limit is 128"),
        ([QuantumCircuit(N + 1)], "14 qubits, and the system has 13"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_states_are_named(outputs, message):
    with pytest.raises(InputError, match=message):
        TrainingSet([ZEROS], outputs, N)


def test_entangled_random_inputs_and_targets_of_other_widths_are_refused():
    with pytest.raises(InputError, match="Use the structure 'product'"):
        qnfl.random_training_set(TARGET, 2)
    with pytest.raises(InputError, match="circuit on the training set's 13 qubits"):
        DATA.with_target(np.eye(2))
    with pytest.raises(InputError, match="has dimension 8192"):
        qnfl.random_training_set(np.eye(2), 1).with_target(TARGET)
