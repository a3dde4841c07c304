"""A small, asymmetric circuit whose outcomes have a known distribution."""

import numpy as np
from qiskit import ClassicalRegister, QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.quantum_info import Statevector

from qnfl_qiskit.backends.names import resolve_backend
from qnfl_qiskit.backends.requests import Circuits
from qnfl_qiskit.backends.work import Wallet, Work


def probe(qubits=3):
    angles = ParameterVector("a", qubits)
    circuit = QuantumCircuit(qubits)
    for qubit, angle in enumerate(angles):
        circuit.ry(angle, qubit)
    for qubit in range(qubits - 1):
        circuit.cx(qubit, qubit + 1)
    circuit.rx(0.4, 0)
    circuit.add_register(ClassicalRegister(qubits, "meas"))
    circuit.measure(range(qubits), range(qubits))
    return circuit


def probabilities(row):
    unmeasured = probe(len(row)).remove_final_measurements(inplace=False)
    return Statevector(unmeasured.assign_parameters(row)).probabilities()


def distance(outcomes, expected):
    """The total variation distance of the outcomes' frequencies from `expected`."""
    counts = np.bincount(outcomes.astype(int), minlength=len(expected))
    return np.abs(counts / len(outcomes) - expected).sum() / 2


def random_rows(count, qubits=3, seed=0):
    return np.random.default_rng(seed).uniform(0, np.pi, (count, qubits))


def opened(backend, seed=None, folder=None, progress=None, **spending):
    return resolve_backend(backend).open(Work(seed, folder, progress, Wallet(**spending)))


def compiled(runner, *circuits, name="probe"):
    return runner.compiled(Circuits(name, lambda: circuits))
