import numpy as np
import pytest
from qiskit.quantum_info import random_unitary
from qiskit_machine_learning.algorithms import NeuralNetworkRegressor
from qiskit_machine_learning.neural_networks import NeuralNetwork
from qiskit_machine_learning.optimizers import L_BFGS_B

import qnfl_qiskit as qnfl

TARGET = random_unitary(4, seed=1)


@pytest.fixture
def loss():
    data = qnfl.random_training_set(TARGET, 1, rank=4, amplitudes="equal", seed=1)
    return qnfl.FidelityLoss(data, qnfl.u3_cnot_ansatz(2, 5, "line"))


@pytest.mark.parametrize(("inputs", "batch"), [(None, 1), ([], 1), (np.empty((3, 0)), 3)])
def test_forward_is_the_loss_and_backward_its_slope(loss, inputs, batch):
    network = loss.as_neural_network()
    assert isinstance(network, NeuralNetwork)
    weights, direction = np.random.default_rng(1).normal(size=(2, network.num_weights))
    np.testing.assert_allclose(network.forward(inputs, weights), [[loss(weights)]] * batch)
    input_gradient, gradient = network.backward(inputs, weights)
    slope = (loss(weights + 1e-6 * direction) - loss(weights - 1e-6 * direction)) / 2e-6
    assert input_gradient is None
    np.testing.assert_allclose(gradient @ direction, [[slope]] * batch, atol=1e-7)


def test_the_librarys_regressor_trains_it(loss):
    start = np.random.default_rng(1).uniform(0, 6, loss.num_parameters)
    regressor = NeuralNetworkRegressor(
        loss.as_neural_network(), loss="absolute_error", optimizer=L_BFGS_B(), initial_point=start
    )
    regressor.fit(np.empty((1, 0)), np.zeros(1))
    assert qnfl.risk(TARGET, loss.ansatz.assign_parameters(regressor.weights)) < 1e-5
