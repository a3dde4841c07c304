import numpy as np
import pytest
from qiskit import QuantumCircuit, transpile
from qiskit.circuit.library import efficient_su2
from qiskit.quantum_info import random_statevector
from qiskit_aer import AerSimulator

import qnfl_qiskit as qnfl
from tests.oracle import qiskit_loss
from tests.problems import tangled_circuit


def unrelated_pairs(qubits, reference, samples):
    size = 2 ** (qubits + reference)
    states = [random_statevector(size, seed=seed) for seed in range(2 * samples)]
    return qnfl.TrainingSet(states[:samples], states[samples:], system_qubits=qubits)


@pytest.mark.parametrize(
    ("qubits", "reference", "samples"), [(1, 2, 2), (2, 0, 3), (3, 1, 2), (3, 3, 4), (5, 0, 40)]
)
def test_loss_is_qiskits_on_any_circuit_and_pairs(qubits, reference, samples):
    data, ansatz = unrelated_pairs(qubits, reference, samples), tangled_circuit(qubits, samples)
    x = np.random.default_rng(0).uniform(-3, 3, ansatz.num_parameters)
    loss = qnfl.FidelityLoss(data, ansatz)
    value, gradient = loss.value_and_gradient(x)
    assert (
        value == loss(x) == pytest.approx(qiskit_loss(data, ansatz.assign_parameters(x)), abs=1e-12)
    )
    assert loss.estimate(x).stderr == 0
    steps = 1e-5 * np.eye(len(x))
    differences = [(loss(x + step) - loss(x - step)) / 2e-5 for step in steps]
    np.testing.assert_allclose(gradient, differences, atol=1e-7)


@pytest.mark.parametrize("ansatz", [qnfl.u3_cnot_ansatz(3, 2), efficient_su2(3, reps=1)])
def test_gradient_is_parameter_shift_on_aer(ansatz):
    data = unrelated_pairs(3, 1, 2)
    x = np.random.default_rng(1).uniform(-3, 3, ansatz.num_parameters)
    simulator = AerSimulator(method="statevector")
    native = transpile(ansatz, basis_gates=["u", "cx"], optimization_level=0)

    def on_aer(angles):
        fidelities = []
        for state, output in zip(data.inputs, data.outputs, strict=True):
            circuit = QuantumCircuit(4)
            circuit.set_statevector(state)
            circuit.compose(native.assign_parameters(angles), range(3), inplace=True)
            circuit.save_statevector()
            fidelities.append(abs(output.inner(simulator.run(circuit).result().get_statevector())))
        return 1 - np.mean(np.square(fidelities))

    shifts = np.pi / 2 * np.eye(len(x))
    value, gradient = qnfl.FidelityLoss(data, ansatz).value_and_gradient(x)
    assert value == pytest.approx(on_aer(x), abs=1e-10)
    np.testing.assert_allclose(
        gradient, [(on_aer(x + s) - on_aer(x - s)) / 2 for s in shifts], atol=1e-10, rtol=0
    )


@pytest.mark.filterwarnings("ignore::qnfl_qiskit.Notice")
@pytest.mark.parametrize("samples", [1, 3])
def test_loss_counts_what_rounding_added_to_the_states(samples):
    exact = qnfl.random_training_set(
        qnfl.random_target(3, 1), samples, rank=1, structure="dependent", seed=2
    )
    rounded = [np.round([s.data for s in states], 4) for states in (exact.inputs, exact.outputs)]
    data, ansatz = qnfl.TrainingSet(*rounded, system_qubits=3), qnfl.u3_cnot_ansatz(3, 2)
    x = np.random.default_rng(3).uniform(-3, 3, 18)
    assert qnfl.FidelityLoss(data, ansatz)(x) == pytest.approx(
        qiskit_loss(data, ansatz.assign_parameters(x)), abs=1e-13
    )


@pytest.mark.parametrize(
    ("angles", "message"),
    [([0.1] * 5, "must be 6 real"), ([1j] * 6, "must be 6 real"), ([np.nan] * 6, "NaN")],
)
def test_bad_angles_are_refused(angles, message):
    loss = qnfl.FidelityLoss(unrelated_pairs(2, 0, 1), qnfl.u3_cnot_ansatz(2, 1))
    with pytest.raises(ValueError, match=message):
        loss(angles)
