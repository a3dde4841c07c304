import numba
import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import efficient_su2
from qiskit.quantum_info import Statevector

import qnfl_qiskit as qnfl
from qnfl_qiskit.circuits.brick import Wall
from qnfl_qiskit.circuits.lowering import lower
from qnfl_qiskit.data.chain.chain_set import ChainSet
from qnfl_qiskit.data.chain.mps import MatrixProductState
from qnfl_qiskit.data.haar import haar_states
from qnfl_qiskit.losses.chain import ChainLoss
from qnfl_qiskit.methods.charts import chart_at
from tests.chains import product_pairs, random_state, random_wall, vector_of
from tests.problems import heisenberg_ansatz


def tangled_line(qubits, seed):
    """Gates on any bond in any order, with shared and curved angles. It may leave qubits idle."""
    rng, a = np.random.default_rng(seed), ParameterVector("a", 5)
    circuit = QuantumCircuit(qubits, global_phase=a[0])
    for _ in range(2 * qubits):
        x, y = (a[i] for i in rng.choice(5, 2, replace=False))
        angle = [x, 2 * x - y + 0.3, x * y][rng.integers(3)]
        pair = rng.permutation(rng.integers(qubits - 1) + np.arange(2)).tolist()
        getattr(circuit, rng.choice(["crx", "cry", "rzz", "rzx", "rxx"]))(angle, *pair)
        circuit.u(y, 0.4, angle, rng.integers(qubits))
    return circuit


def assert_agrees_with_the_dense_engine(ansatz, input_bond=1, output_bond=7, seed=0):
    qubits, rng = ansatz.num_qubits, np.random.default_rng(seed)
    sides = [[random_state(qubits, b, rng) for _ in range(3)] for b in (input_bond, output_bond)]
    dense = qnfl.TrainingSet(*([vector_of(state) for state in side] for side in sides), qubits)
    loss, angles = (
        ChainLoss(ChainSet(*sides), lower(ansatz)),
        rng.normal(size=ansatz.num_parameters),
    )
    value, gradient = loss.value_and_gradient(angles)
    wanted, slopes = qnfl.FidelityLoss(dense, ansatz).value_and_gradient(angles)
    assert value == loss.value(angles)
    assert 1 - value == pytest.approx(1 - wanted, rel=1e-10)
    np.testing.assert_allclose(gradient, slopes, rtol=0, atol=1e-10 * np.abs(slopes).max())


@pytest.mark.parametrize("qubits", [2, 3, 8, 9, 12])
@pytest.mark.parametrize("layers", [1, 2, 3, 6, 7])
def test_a_wall_agrees_with_the_dense_engine_at_odd_and_even_widths_and_depths(qubits, layers):
    assert_agrees_with_the_dense_engine(Wall(qubits, layers).ansatz)


@pytest.mark.parametrize("vector", [32, 64])
def test_either_vector_width_agrees(monkeypatch, vector):
    monkeypatch.setattr("qnfl_qiskit.engine.chain.engine.widest_bytes", lambda: vector)
    assert_agrees_with_the_dense_engine(Wall(9, 5).ansatz, input_bond=3, output_bond=11)


@pytest.mark.parametrize("input_bond", [1, 2, 5])
@pytest.mark.parametrize(
    "ansatz",
    [
        Wall(6, 4, first=1).ansatz,
        qnfl.u3_cnot_ansatz(7, 3, "line"),
        efficient_su2(9, reps=2),
        efficient_su2(5, reps=0),
        heisenberg_ansatz(6, 2),
    ],
    ids=["odd bonds first", "stairs up", "stairs down", "no CNOT", "shared angles"],
)
def test_other_circuits_and_entangled_inputs_agree_too(ansatz, input_bond):
    assert_agrees_with_the_dense_engine(ansatz, input_bond)


@pytest.mark.parametrize("seed", range(12))
def test_any_circuit_on_a_line_agrees(seed):
    assert_agrees_with_the_dense_engine(
        tangled_line(4 + seed // 2, seed), 1 + seed % 3, 1 + seed, seed
    )


def test_the_public_loss_past_twelve_qubits_is_qiskits():
    data, ansatz = product_pairs(random_wall(13, 2), 2), qnfl.u3_cnot_ansatz(13, 2, "brick")
    angles = np.random.default_rng(0).normal(size=ansatz.num_parameters)
    made = [Statevector(vector_of(x)).evolve(ansatz.assign_parameters(angles)) for x in data.inputs]
    fidelities = np.abs(np.vecdot([x.data for x in made], list(map(vector_of, data.outputs)))) ** 2
    assert 1 - qnfl.FidelityLoss(data, ansatz)(angles) == pytest.approx(fidelities.mean(), rel=1e-9)


def test_an_overlap_far_below_the_smallest_float_keeps_its_logarithm_and_its_gradient():
    rng, qubits = np.random.default_rng(0), 1000
    given = haar_states(qubits, 2, rng)
    wanted = 0.1 * given + np.sqrt(0.99) * given[:, ::-1].conj() * [1, -1]
    data = ChainSet((MatrixProductState.product(given),), (MatrixProductState.product(wanted),))
    blocks = np.tile(np.eye(4, dtype=complex), (qubits - 1, 1, 1))
    logs, slopes = ChainLoss(data, Wall(qubits, 2).ansatz).engine.derivatives(blocks)
    assert logs[0] == pytest.approx(qubits * np.log(0.01), rel=1e-12)
    np.testing.assert_allclose((slopes[0] * blocks).sum(axis=(1, 2)), 2, atol=1e-9)  # it is linear


def test_orthogonal_states_have_the_loss_1_and_no_gradient():
    data, ansatz = qnfl.TrainingSet([[[1, 0]] * 13], [[[0, 1]] * 13], 13), efficient_su2(13, reps=1)
    value, gradient = qnfl.FidelityLoss(data, ansatz).value_and_gradient(np.zeros(52))
    assert (value, np.abs(gradient).max()) == (1, 0)


def test_any_number_of_threads_gives_the_same_bits(monkeypatch):
    data, wall, found = product_pairs(random_wall(20, 4), 5), Wall(20, 8), []
    for threads in (1, 3):
        monkeypatch.setattr(numba, "get_num_threads", lambda threads=threads: threads)
        loss = ChainLoss(data, wall.ansatz)
        found.append(loss.value_and_gradient(wall.start(np.random.default_rng(0)))[1])
        assert len(loss.engine._buffers) == threads
    np.testing.assert_array_equal(*found)


def test_a_walls_own_coordinates_have_the_right_gradient_and_angles():
    wall, rng = Wall(13, 3), np.random.default_rng(0)
    loss = ChainLoss(product_pairs(random_wall(13, 1), 1), wall.ansatz, wall=wall)
    chart = chart_at(wall.start(rng), loss.blocks, wall)
    x, along = rng.normal(0, 0.5, (2, len(chart.origin)))
    matrices, pull_back = chart.matrices(x)
    logs, slopes = loss.engine.derivatives(matrices)
    ends = [loss.engine.log_fidelities(chart.matrices(x + h * along)[0])[0] for h in (1e-6, -1e-6)]
    assert pull_back(slopes[0]) @ along == pytest.approx((ends[0] - ends[1]) / 2e-6, rel=1e-6)
    again = loss.blocks.matrices(chart.angles(x, matrices))[0]
    assert loss.engine.log_fidelities(again) == pytest.approx(logs, abs=1e-9)
