"""The network written out from its definition, with full matrices on all qubits."""

from itertools import pairwise

import numpy as np
from qiskit import QuantumCircuit
from qiskit.quantum_info import DensityMatrix, Operator, partial_trace, random_density_matrix
from scipy.linalg import expm


def unitary_by_definition(L):
    d = len(L)
    level = np.eye(d)
    product = np.eye(d, dtype=complex)
    for m in range(d):
        for n in range(m + 1, d):
            y = -1j * np.outer(level[m], level[n]) + 1j * np.outer(level[n], level[m])
            product = product @ expm(1j * L[n, m] * np.diag(level[n])) @ expm(1j * L[m, n] * y)
    return product * np.exp(1j * L.diagonal())


def perceptron_qubits(widths):
    first = 0
    for before, after in pairwise(widths):
        for j in range(after):
            yield [first + before + j, *range(first, first + before)]
        first += before


def on_all_qubits(matrix, qubits, total):
    return Operator(np.eye(2**total)).compose(Operator(matrix), qubits).data


def with_fresh_qubits(state, total):
    rho = DensityMatrix(state)
    return rho.expand(DensityMatrix.from_label("0" * (total - rho.num_qubits)))


def output_by_definition(network, state):
    total = sum(network.widths)
    circuit = QuantumCircuit(total)
    for L, qubits in zip(network.parameters, perceptron_qubits(network.widths), strict=True):
        circuit.unitary(unitary_by_definition(L), qubits)
    final = with_fresh_qubits(state, total).evolve(circuit)
    return partial_trace(final, range(total - network.widths[-1])).data


def random_states(count, qubits, seed, rank=None):
    """Vectors, or density matrices of the rank given."""
    rng, d = np.random.default_rng(seed), 2**qubits
    if rank is not None:
        return np.array([random_density_matrix(d, rank, seed=rng).data for _ in range(count)])
    rows = rng.normal(size=(count, d)) + 1j * rng.normal(size=(count, d))
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)
