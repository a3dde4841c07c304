"""Chains of qubits, and their matrix product states as vectors."""

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit.library import PauliEvolutionGate
from qiskit.quantum_info import SparsePauliOp, random_unitary
from qiskit.synthesis import SuzukiTrotter

import qnfl_qiskit as qnfl
from qnfl_qiskit.data.chain.mps import canonical


def hamiltonian(qubits, shapes=(("ZZ", (0, 1)), ("X", (0,)), ("Z", (0,))), seed=0):
    """Each shape of term at every place, with a strength of its own."""
    rng = np.random.default_rng(seed)
    terms = [
        (labels, [qubit + each for each in places], rng.uniform(0.5, 1))
        for labels, places in shapes
        for qubit in range(qubits - max(places))
    ]
    return SparsePauliOp.from_sparse_list(terms, qubits)


def evolution(operator, time, steps=1):
    circuit = QuantumCircuit(operator.num_qubits)
    gate = PauliEvolutionGate(operator, time, synthesis=SuzukiTrotter(2, steps))
    return circuit.compose(gate)


def random_wall(qubits, layers, seed=0, first=0):
    circuit, rng = QuantumCircuit(qubits), np.random.default_rng(seed)
    for layer in range(first, first + layers):
        for qubit in range(layer % 2, qubits - 1, 2):
            circuit.unitary(random_unitary(4, rng), [qubit, qubit + 1])
    return circuit


def product_pairs(target, samples, seed=1):
    return qnfl.random_training_set(target, samples, structure="product", seed=seed)


def vector_of(tensors):
    """In Qiskit's order, with qubit 0 as the lowest bit."""
    vector = np.ones((1, 1))
    for tensor in getattr(tensors, "tensors", tensors):
        vector = np.einsum("xa,asb->sxb", vector, tensor).reshape(-1, tensor.shape[2])
    return vector.ravel()


def random_tensors(qubits, bond, rng):
    """Normalised, with uneven bonds and in no gauge."""
    bonds = [1, *rng.integers((bond + 1) // 2, bond + 1, qubits - 1), 1]
    tensors = [
        rng.normal(size=(bonds[q], 2, 2 * bonds[q + 1])).view(complex) for q in range(qubits)
    ]
    return [tensors[0] / np.linalg.norm(vector_of(tensors)), *tensors[1:]]


def random_state(qubits, bond, rng):
    return canonical(random_tensors(qubits, bond, rng))[0]


def infidelity(one, other):
    return 1 - abs(np.vdot(one, other)) ** 2
