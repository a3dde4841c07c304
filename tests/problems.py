"""Small learning problems, and awkward circuits and states."""

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter, ParameterVector
from qiskit.circuit.random import random_circuit
from qiskit.quantum_info import (
    SuperOp,
    random_density_matrix,
    random_quantum_channel,
    random_unitary,
)

import qnfl_qiskit as qnfl


def problem(qubits=2, rank=4, samples=1, seed=0, amplitudes="equal", **options):
    target = qnfl.random_target(qubits, seed)
    return qnfl.random_training_set(
        target, samples=samples, rank=rank, amplitudes=amplitudes, seed=seed, **options
    )


def tangled_circuit(qubits, seed):
    """Random fixed gates among gates whose angles are shared, affine or curved."""
    rng = np.random.default_rng(seed)
    a = ParameterVector("a", 11)
    b = Parameter("b")
    circuit = QuantumCircuit(qubits, global_phase=b / 3 + 0.2)
    for _ in range(12):
        x, y = (a[i] for i in rng.choice(11, 2, replace=False))
        angle = [x, 2 * x - y + 0.3, x * y, (x + b).sin(), -b][rng.integers(5)]
        order = rng.permutation(qubits).tolist()
        if qubits > 1 and rng.random() < 0.5:
            getattr(circuit, rng.choice(["crx", "cry", "crz", "cp", "rzz", "rxx"]))(
                angle, *order[:2]
            )
        else:
            getattr(circuit, rng.choice(["rx", "ry", "rz", "p"]))(angle, order[0])
        fixed = random_circuit(qubits, 1, min(qubits, 3), seed=int(rng.integers(2**31)))
        circuit.compose(fixed, inplace=True)
    return circuit


def full_data(qubits=2, seed=1):
    target = qnfl.random_target(qubits, seed)
    return qnfl.random_training_set(target, 1, 2**qubits, amplitudes="equal", seed=seed)


def schmidt_state(amplitudes, system_qubits, reference_qubits, seed):
    rank = len(amplitudes)
    left = random_unitary(2**system_qubits, seed=seed).data[:, :rank]
    right = random_unitary(2**reference_qubits, seed=seed + 1000).data[:, :rank]
    state = ((right * amplitudes) @ left.T).ravel()
    return state / np.linalg.norm(state)


def heisenberg_ansatz(qubits, steps):
    """It conserves spin, and each bond's three gates share an angle."""
    circuit = QuantumCircuit(qubits, name="heisenberg")
    bonds = [(q, q + 1) for first in (0, 1) for q in range(first, qubits - 1, 2)] * steps
    for bond, angle in zip(bonds, ParameterVector("t", len(bonds)), strict=True):
        for gate in (circuit.rxx, circuit.ryy, circuit.rzz):
            gate(angle, *bond)
    return circuit


def within_reach(ansatz, seed):
    """A target that the ansatz fits exactly."""
    angles = np.random.default_rng([seed, 7]).uniform(0, 2 * np.pi, ansatz.num_parameters)
    return ansatz.assign_parameters(angles)


def with_noise(data, size=0.02):
    outputs = np.array([each.data for each in data.outputs])
    outputs += size * np.random.default_rng(0).normal(size=outputs.shape)
    outputs /= np.linalg.norm(outputs, axis=1, keepdims=True)
    return qnfl.TrainingSet(data.inputs, outputs, data.system_qubits).with_target(data.target)


def densities(count, qubits, seed, rank=None):
    rng = np.random.default_rng(seed)
    return np.array([random_density_matrix(2**qubits, rank, seed=rng).data for _ in range(count)])


def leaky_channel(qubits, seed, share=0.2):
    """A random unitary, and with the probability `share` a random channel in its place."""
    unitary = SuperOp(random_unitary(2**qubits, seed=seed))
    return (1 - share) * unitary + share * SuperOp(random_quantum_channel(2**qubits, seed=seed))


def mixed_problems():
    """Two system qubits, with every way in which a state can be mixed."""
    unitary, channel = qnfl.random_target(2, 1), leaky_channel(2, 2)
    return {
        "mixed inputs": qnfl.random_training_set(unitary, 2, 3, "mixed", seed=1),
        "noise beside a reference": qnfl.random_training_set(unitary, 3, 2, noise=0.2, seed=2),
        "a channel": qnfl.random_training_set(channel, 5, seed=3),
        "all at once": qnfl.TrainingSet.from_target(channel, densities(2, 3, 4, 3)).with_noise(0.1),
    }


def ising_step(qubits):
    """A Trotter step with an angle for each bond and each field."""
    circuit, angles = QuantumCircuit(qubits), iter(ParameterVector("t", 2 * qubits - 1))
    for qubit in [*range(0, qubits - 1, 2), *range(1, qubits - 1, 2)]:
        circuit.rzz(next(angles), qubit, qubit + 1)
    for qubit in range(qubits):
        circuit.rx(next(angles), qubit)
    return circuit
