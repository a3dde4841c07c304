"""A small, asymmetric circuit whose outcomes have a known distribution."""

import numpy as np
from qiskit import ClassicalRegister, QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.quantum_info import Statevector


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


def three_jobs(runner, shots=100, nudge=0.0):
    """Like a training: a planned run in which each job's angles depend on the last one's shots."""
    (circuit,) = runner.compiled("probe", lambda: [probe()])
    runner.plan([circuit], jobs=3, shots=6 * shots)
    rows, seen = random_rows(2), []
    for _ in range(3):
        (outcomes,) = runner.run([(circuit, rows + nudge)], shots)
        rows = rows + outcomes.mean() / 10
        seen.append(outcomes)
    return np.array(seen)
