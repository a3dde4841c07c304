import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.quantum_info import DensityMatrix, Statevector

from qnfl_qiskit import InputError, Notice, dqnn
from qnfl_qiskit.dqnn.pairs import as_pairs
from tests.dqnn.reference import output_by_definition, random_states

WIDTHS = [(1, 1), (2, 1), (1, 3), (2, 2, 2), (2, 3, 1), (3, 1, 2), (1, 2, 1, 2, 1)]


def test_reference_values():
    index = np.arange(8)
    parameters = [(1 + p + 8 * index[:, None] + index) / 100 for p in range(4)]
    network = dqnn.Network((2, 2, 2), parameters)
    state = np.array([1, 2j, 3, 4]) / np.sqrt(30)
    wanted = dqnn.property_states([state])
    gradient = network.gradient([state], wanted)

    assert dqnn.state_properties([state])[0] == pytest.approx([0.48074017], abs=1e-8)
    assert network.unitaries[0][7, 2] == pytest.approx(0.0822282156 - 0.2189867780j, abs=1e-10)
    assert network.output(state).probabilities() == pytest.approx(
        [0.82137312, 0.07404729, 0.10104512, 0.00353446], abs=1e-8
    )
    assert network.cost([state], wanted) == pytest.approx(0.2064137215, abs=1e-10)
    assert [gradient[0][0, 1], gradient[0][1, 0], gradient[3][2, 5]] == pytest.approx(
        [0.0015058724, 0.0004624624, 0.0064071703], abs=1e-10
    )


@pytest.mark.parametrize("widths", WIDTHS)
@pytest.mark.parametrize("rank", [None, 2])
def test_output_follows_the_definition(widths, rank):
    network = dqnn.Network.random(widths, seed=1)
    (state,) = random_states(1, widths[0], 2, rank)
    assert network.output(state).data == pytest.approx(
        output_by_definition(network, state), abs=1e-13
    )


@pytest.mark.parametrize("widths", [(1, 2), (2, 1), (2, 2, 2)])
@pytest.mark.parametrize("rank", [None, 2])
@pytest.mark.parametrize("count", [3, 40])
def test_cost_is_the_mean_fidelity(widths, rank, count):
    network = dqnn.Network.random(widths, seed=1)
    inputs, outputs = random_states(count, widths[0], 2, rank), random_states(count, widths[-1], 3)
    each = [
        np.vdot(wanted, network.output(state).data @ wanted).real
        for state, wanted in zip(inputs, outputs, strict=True)
    ]
    assert network.fidelities(inputs, outputs) == pytest.approx(each, abs=1e-13)
    assert network.cost(inputs, outputs) == pytest.approx(np.mean(each), abs=1e-13)


def test_many_pairs_shrink_to_a_fixed_size():
    pairs = as_pairs(random_states(3000, 4, 1), random_states(3000, 2, 2))
    chain = dqnn.Network.random((4, 2), seed=1).chain
    assert len(pairs.moments().inputs) == 16
    assert chain.cost(pairs.moments()) == pytest.approx(
        pairs.costs(chain.forward).mean(), abs=1e-13
    )


@pytest.mark.parametrize("widths", WIDTHS)
def test_gradient_against_finite_differences(widths):
    network = dqnn.Network.random(widths, seed=4)
    pairs = random_states(5, widths[0], 5, rank=2), random_states(5, widths[-1], 6)
    gradient = np.concatenate([part.ravel() for part in network.gradient(*pairs)])
    for direction in np.random.default_rng(7).normal(size=(4, gradient.size)):
        up, down = (
            dqnn.Network.from_angles(widths, network.angles + step * direction).cost(*pairs)
            for step in (1e-6, -1e-6)
        )
        assert gradient @ direction == pytest.approx((up - down) / 2e-6, abs=1e-8)


def test_only_the_odd_diagonal_has_no_derivative():
    training, _ = dqnn.unitary_example(seed=1)
    for gradient in dqnn.Network.random((2, 2, 2), seed=1).gradient(*training):
        assert np.argwhere(np.abs(gradient) < 1e-14).tolist() == [[k, k] for k in (1, 3, 5, 7)]


def test_pass_through_keeps_the_input_at_depth():
    states = random_states(20, 2, 1)
    assert dqnn.Network.pass_through([2, 3] * 20 + [2], seed=1).cost(states, states) > 0.7


def test_states_in_any_form():
    network = dqnn.Network.random((2, 2), seed=1)
    circuit = QuantumCircuit(2)
    circuit.ry(0.4, 0)
    circuit.rx(1.3, 1)
    vector = Statevector(circuit)
    matrix = DensityMatrix(vector)
    forms = [circuit, vector, vector.data, list(vector.data), matrix, matrix.data.tolist()]
    expected = output_by_definition(network, vector)
    for form in forms:
        assert network.output(form).data == pytest.approx(expected, abs=1e-13)
    fidelity = np.vdot(vector.data, expected @ vector.data).real
    assert network.fidelities(forms, forms) == pytest.approx([fidelity] * 6, abs=1e-13)


def test_rounded_density_matrices_are_mended_with_a_notice():
    network = dqnn.Network.random((2, 2), seed=1)
    (state,) = random_states(1, 2, 1, rank=2)
    with pytest.warns(Notice, match="made exact"):
        output = network.output(state.round(4))
    assert output.is_valid()
    assert output.data == pytest.approx(network.output(state).data, abs=1e-3)


@pytest.mark.parametrize("text", ["2-3-1", "2,3,1", " (2, 3, 1) ", "2 3 1", "2x3x1", "2 - 3 - 1"])
def test_widths_as_people_type_them(text):
    assert dqnn.Network.random(text, seed=1).widths == (2, 3, 1)


@pytest.mark.parametrize(
    ("widths", "cause"),
    [
        ((2, 7, 2), "at most 6"),
        ((6, 5), "10 qubits together"),
        ((2, 0), "at least 1"),
        ((2,), "2 to 100 layers"),
        ([1] * 101, "2 to 100 layers"),
        ((2, 2.5), "whole number"),
        ("two-two", "such as 2-3-2"),
        (2, "such as 2-3-2"),
    ],
)
def test_bad_widths(widths, cause):
    with pytest.raises(InputError, match=cause):
        dqnn.Network.random(widths)


def test_bad_parameters():
    with pytest.raises(InputError, match="needs 4 matrices"):
        dqnn.Network((2, 2, 2), np.zeros((3, 8, 8)))
    with pytest.raises(InputError, match=r"parameters\[0\] must have shape \(8, 8\)"):
        dqnn.Network((2, 1), np.zeros((1, 4, 4)))
    with pytest.raises(InputError, match="need 64 numbers"):
        dqnn.Network.from_angles((2, 1), np.zeros(63))


@pytest.mark.parametrize(
    ("inputs", "outputs", "cause"),
    [
        ([[1, 0]], [[1, 0], [0, 1]], "one output for each input"),
        ([[1, 0, 0, 0]], [[1, 0]], "inputs has 2 qubits"),
        ([[1, 1]], [[1, 0]], "norm"),
        ([np.eye(2)], [[1, 0]], "trace"),
        ([np.diag([1.5, -0.5])], [[1, 0]], "eigenvalue"),
        ([[[0.5, 0.3], [0, 0.5]]], [[1, 0]], "adjoint"),
        ([np.diag([np.nan, 1])], [[1, 0]], "NaN"),
        ([np.eye(2) / 2, np.eye(4) / 4], [[1, 0]] * 2, "differ in size"),
        ([[1, 0]], [np.diag([0.6, 0.6])], r"outputs\[0\] is no density matrix"),
        ([], [], "empty"),
        (None, [[1, 0]], "list of vectors"),
    ],
)
def test_bad_pairs(inputs, outputs, cause):
    with pytest.raises(InputError, match=cause):
        dqnn.Network.random((1, 1), seed=1).cost(inputs, outputs)
