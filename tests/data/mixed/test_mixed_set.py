import pickle

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.quantum_info import (
    DensityMatrix,
    Operator,
    Statevector,
    random_quantum_channel,
    random_unitary,
)
from qiskit_aer.noise import depolarizing_error

import qnfl_qiskit as qnfl
from tests.oracle import half_squared_distances
from tests.problems import densities, mixed_problems, problem

PROBLEMS = mixed_problems()


@pytest.mark.parametrize("name", PROBLEMS)
def test_the_loss_is_half_the_squared_distance(name):
    unitary = random_unitary(4, seed=7)
    wanted = half_squared_distances(PROBLEMS[name], unitary)
    assert PROBLEMS[name].losses_of(unitary.data) == pytest.approx(wanted, abs=1e-13)


def test_on_pure_states_it_is_the_papers_loss():
    pure, unitary = problem(rank=2, samples=3, amplitudes="random"), qnfl.random_target(2, 5)
    assert pure.with_noise(1e-15).losses_of(unitary) == pytest.approx(pure.losses_of(unitary))


def test_pure_density_matrices_make_the_same_set_as_their_vectors():
    pure = problem(rank=2, samples=3)
    data = qnfl.TrainingSet(map(DensityMatrix, pure.inputs), map(DensityMatrix, pure.outputs), 2)
    assert type(data) is qnfl.TrainingSet
    assert all(map(Statevector.equiv, data.outputs, pure.outputs))


def test_states_in_any_form_side_by_side():
    circuit = QuantumCircuit(1)
    circuit.u(0.3, 1.1, 0.2, 0)
    (matrix,), vector = densities(1, 1, 1), Statevector(circuit)
    forms = [circuit, vector, vector.data.tolist(), matrix, matrix.tolist(), DensityMatrix(matrix)]
    data = qnfl.TrainingSet(forms, forms[::-1], 1)
    assert isinstance(data, qnfl.TrainingSet)
    assert list(data.inputs) == [DensityMatrix(vector)] * 3 + [DensityMatrix(matrix)] * 3
    for alone in (matrix, matrix.tolist(), DensityMatrix(matrix)):
        assert qnfl.TrainingSet(circuit, alone, 1).outputs == (DensityMatrix(matrix),)


def test_noise_depolarises_the_system_and_leaves_inputs_and_target():
    clean, noisy = (problem(rank=2, samples=2, amplitudes="random", noise=p) for p in (0, 0.3))
    white = depolarizing_error(0.3, 2).to_quantumchannel()
    assert list(noisy.outputs) == [
        DensityMatrix(out).evolve(white, [0, 1]) for out in clean.outputs
    ]
    assert noisy.inputs == clean.inputs
    assert np.array_equal(noisy.target, clean.target)
    assert noisy.with_noise(0.5).outputs == clean.with_noise(0.65).outputs


def test_mixed_inputs_are_the_entangled_ones_without_their_reference():
    entangled, mixed = (
        problem(rank=3, amplitudes="random", structure=s) for s in ("random", "mixed")
    )
    (matrix,) = entangled.input_matrices
    assert mixed.inputs[0].data == pytest.approx(matrix @ matrix.conj().T)
    assert mixed.reference_qubits == 0


@pytest.mark.parametrize("name", PROBLEMS)
def test_no_unitary_gets_below_the_floor_and_one_reaches_it(name):
    data = PROBLEMS[name]
    best = data.known_outputs @ data.geometry.basis.conj().T
    assert half_squared_distances(data, Operator(best)).mean() == pytest.approx(
        data.floor, abs=1e-13
    )
    for seed in range(20):
        turn = Operator(qnfl.random_target(2, seed)).power(0.01 if seed % 2 else 1).data
        assert data.loss_of(turn @ best) > data.floor


def test_the_floor_of_white_noise_has_a_closed_form():
    assert problem(3, rank=1, samples=9, noise=0.2).floor == pytest.approx(0.2**2 * (1 - 1 / 8) / 2)


@pytest.mark.parametrize("name", PROBLEMS)
def test_saving_slicing_and_pickling_keep_the_pairs(name, tmp_path):
    data = PROBLEMS[name]
    data.save(tmp_path / "pairs.npz")
    for again in (qnfl.TrainingSet.load(tmp_path / "pairs.npz"), pickle.loads(pickle.dumps(data))):
        assert again.fingerprint == data.fingerprint
    assert data[1:].outputs == data.outputs[1:]
    assert data[1:].target is data.target


def test_rounded_matrices_from_a_file_teach_as_exact_ones_do(tmp_path):
    exact = qnfl.random_training_set(qnfl.random_target(3, 1), 2, 3, "mixed", seed=1)
    inputs, outputs = (side.round(4) for side in exact.states())
    np.savez(tmp_path / "pairs.npz", inputs=inputs, outputs=outputs, system_qubits=3.0)
    with pytest.warns(qnfl.Notice, match="made exact"):
        data = qnfl.TrainingSet.load(tmp_path / "pairs.npz")
    assert (data.precision, data.geometry.cluster_dimensions) == (1e-4, (6,))
    assert qnfl.train(data, seed=1).converged
    known = exact.geometry.basis
    learned = qnfl.train(data, seed=1).unitary @ known
    assert abs(np.vdot(exact.target @ known, learned)) / 6 > 1 - 1e-4


def test_a_channel_may_change_the_qubits_but_then_no_unitary_is_trained():
    data = qnfl.random_training_set(random_quantum_channel(4, 2, seed=1), 2, rank=2, seed=1)
    assert (data.system_qubits, data.output_qubits, data.outputs[0].num_qubits) == (2, 1, 2)
    for function in (qnfl.train, qnfl.analyze):
        with pytest.raises(qnfl.InputError, match=r"no unitary fits them.*dissipative"):
            function(data)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: problem(noise=5), "For 5%, give 0.05"),
        (lambda: problem(noise=-0.1), "not negative"),
        (
            lambda: qnfl.TrainingSet(densities(2, 1, 1), densities(3, 1, 1), 1),
            "one output for each",
        ),
        (lambda: qnfl.TrainingSet(densities(1, 1, 1), [np.eye(2)], 1), "trace differs"),
        (lambda: qnfl.TrainingSet(densities(3, 1, 1).T, densities(3, 1, 1), 1), "first axis"),
        (lambda: PROBLEMS["a channel"].with_target(np.eye(2)), "target has dimension 2"),
        (lambda: PROBLEMS["mixed inputs"].output_matrices, "needs pure states"),
    ],
)
def test_bad_input(call, cause):
    with pytest.raises(qnfl.InputError, match=cause):
        call()
