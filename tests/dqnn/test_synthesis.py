import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit_aer import AerSimulator

from qnfl_qiskit import dqnn
from tests.dqnn.reference import random_states, with_fresh_qubits


def assert_right_on_aer(network, tolerance=1e-9):
    body = network.circuit()
    assert body.count_ops().keys() <= {"u", "cx"}
    assert [register.size for register in body.qregs] == list(network.widths)
    (state,) = random_states(1, network.widths[0], 9, rank=2)
    circuit = QuantumCircuit(body.num_qubits)
    circuit.set_density_matrix(with_fresh_qubits(state, body.num_qubits))
    circuit.compose(body, inplace=True)
    circuit.save_density_matrix(circuit.qubits[-network.widths[-1] :])
    found = AerSimulator(method="density_matrix").run(circuit).result().data()["density_matrix"]
    assert found.data == pytest.approx(network.output(state).data, abs=tolerance)


def cnots(network):
    return network.circuit().count_ops().get("cx", 0)


@pytest.mark.parametrize("widths", [(1, 1), (1, 3, 1), (2, 2, 2), (2, 3, 2), (4, 2), (2, 1, 2, 2)])
def test_circuit_equals_the_layer_formulas(widths):
    assert_right_on_aer(dqnn.Network.random(widths, seed=1))


@pytest.mark.parametrize("seed", range(4))
def test_trained_networks_take_44_cnots(seed):
    example = dqnn.unitary_example if seed % 2 else dqnn.properties_example
    network = dqnn.train(*example(seed=seed)[0], seed=seed, max_iterations=100).network
    assert cnots(network) == 44
    assert_right_on_aer(network)


def test_special_unitaries_take_fewer():
    assert cnots(dqnn.Network((2, 2, 2), np.zeros((4, 8, 8)))) == 0
    rng = np.random.default_rng(1)
    permutations = [dqnn.composite_parameters(rng.permutation(np.eye(8))) for _ in range(4)]
    network = dqnn.Network((2, 2, 2), permutations)
    assert cnots(network) <= 44
    assert_right_on_aer(network)


@pytest.mark.parametrize("size", [1e-3, 1e-6, 1e-9, 1e-12])
def test_nearly_special_unitaries_stay_right(size):
    rng = np.random.default_rng(2)
    special = [dqnn.composite_parameters(rng.permutation(np.eye(8))) for _ in range(4)]
    for base in (np.array(special), np.zeros((4, 8, 8))):
        network = dqnn.Network((2, 2, 2), base + size * rng.normal(size=base.shape))
        assert cnots(network) <= 44
        assert_right_on_aer(network, 1e-7)


def test_callers_get_their_own_copy():
    network = dqnn.Network.random((1, 1), seed=1)
    network.circuit().measure_all()
    assert "measure" not in network.circuit().count_ops()
