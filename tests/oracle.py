"""The truth that tests compare with, from Qiskit's own linear algebra."""

import numpy as np
from qiskit import QuantumCircuit
from qiskit.quantum_info import DensityMatrix, Operator, Statevector
from qiskit_aer import AerSimulator


def exact_fidelities(data, bound_ansatz):
    unitary, system = Operator(bound_ansatz), list(range(data.system_qubits))
    pairs = zip(data.inputs, data.outputs, strict=True)
    return np.array([abs(out.inner(given.evolve(unitary, system))) ** 2 for given, out in pairs])


def qiskit_loss(data, bound_ansatz):
    return 1 - exact_fidelities(data, bound_ansatz).mean()


def qiskit_gradient(data, ansatz, angles):
    def loss(x):
        return qiskit_loss(data, ansatz.assign_parameters(x))

    return (
        np.array([loss(angles + h) - loss(angles - h) for h in 1e-5 * np.eye(len(angles))]) / 2e-5
    )


def outcome_probabilities(circuit):
    """The noiseless distribution of a bound circuit's register, idle qubits left out."""
    steps = [step for step in circuit.data if step.name != "barrier"]
    small = QuantumCircuit(list(dict.fromkeys(qubit for step in steps for qubit in step.qubits)))
    read = {}
    for step in steps:
        if step.name == "measure":
            read[circuit.find_bit(step.clbits[0]).index] = small.find_bit(step.qubits[0]).index
        else:
            assert not set(read.values()) & {small.find_bit(qubit).index for qubit in step.qubits}
            small.append(step)
    return Statevector(small).probabilities([read[bit] for bit in range(circuit.num_clbits)])


def noiseless_fidelity(circuit, overlap):
    probabilities = outcome_probabilities(circuit)
    if overlap == "compute-uncompute":
        return probabilities[0]
    if overlap == "ancilla-swap":
        return probabilities[0] - probabilities[1]
    size = 2 ** (circuit.num_clbits // 2)
    signs = [(-1) ** (i // size & i % size).bit_count() for i in range(size * size)]
    return probabilities @ signs


def cnots(circuit):
    return sum(len(step.qubits) == 2 and step.name != "barrier" for step in circuit.data)


def half_squared_distances(data, operation):
    """Tr(E(rho) - sigma)^2 / 2 on each pair, for a circuit, an Operator or a channel."""
    system = list(range(data.system_qubits))
    made = [DensityMatrix(state).evolve(operation, system).data for state in data.inputs]
    wanted = [DensityMatrix(state).data for state in data.outputs]
    return np.linalg.norm(np.subtract(made, wanted), axis=(1, 2)) ** 2 / 2


def probabilities_on_aer(circuit, noise):
    """Aer's exact probabilities under its own noise model, followed by its readout errors."""
    read = sorted(
        (circuit.find_bit(step.clbits[0]).index, circuit.find_bit(step.qubits[0]).index)
        for step in circuit.get_instructions("measure")
    )
    qubits = [qubit for _, qubit in read]
    unmeasured = circuit.remove_final_measurements(inplace=False)
    unmeasured.save_probabilities(qubits)
    result = AerSimulator(method="density_matrix", noise_model=noise).run(unmeasured).result()
    errors = [error for error in noise.to_dict()["errors"] if error["type"] == "roerror"]
    flips = {error["gate_qubits"][0][0]: error["probabilities"] for error in errors}
    confusion = np.ones((1, 1))
    for qubit in qubits:
        confusion = np.kron(flips[qubit], confusion)
    return result.data()["probabilities"] @ confusion
