"""Small learning problems, and their loss by Qiskit alone."""

import numpy as np
from qiskit.quantum_info import Operator, state_fidelity

import qnfl_qiskit as qnfl


def problem(qubits=2, rank=4, samples=1, seed=0, amplitudes="equal", **options):
    target = qnfl.random_target(qubits, seed)
    return qnfl.random_training_set(
        target, samples=samples, rank=rank, amplitudes=amplitudes, seed=seed, **options
    )


def qiskit_loss(data, circuit):
    operator, system = Operator(circuit), list(range(data.system_qubits))
    pairs = zip(data.inputs, data.outputs, strict=True)
    return 1 - np.mean([state_fidelity(a.evolve(operator, system), b) for a, b in pairs])
