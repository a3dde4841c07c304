"""Circuits whose shots estimate a fidelity, and the estimates."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister

from qnfl_qiskit.support.errors import InputError, check_choice

OVERLAPS = ("destructive-swap", "ancilla-swap", "compute-uncompute")


@dataclass(frozen=True)
class Estimate:
    """A measured value and its standard error. Shot noise can take the value outside [0, 1]."""

    value: float
    stderr: float


def overlap_circuit(
    circuit: QuantumCircuit,
    qubits: Sequence[int],
    expected: QuantumCircuit,
    overlap: str = OVERLAPS[0],
) -> QuantumCircuit:
    """Return a circuit that measures <e|rho|e> into one classical register, `meas`.

    rho is the state that `circuit` leaves on `qubits`, and `expected` prepares e, with its qubit i
    standing for `qubits[i]`. On w compared qubits the register holds:

    - `destructive-swap`: w bits read on `qubits` (the controls), then w bits read on e's qubits;
    - `ancilla-swap`: the ancilla's bit;
    - `compute-uncompute`: w bits read on `qubits`.
    """
    overlap = check_choice("overlap", overlap, OVERLAPS)
    width = len(qubits)
    if expected.num_qubits != width:
        raise InputError(
            f"The expected state has {expected.num_qubits} qubits, and {width} are compared."
        )
    test = QuantumCircuit(circuit.qubits, *circuit.qregs, name=overlap.replace("-", "_"))
    test.compose(circuit, inplace=True, copy=False)
    measured = [test.qubits[index] for index in qubits]
    if overlap == "compute-uncompute":
        test.barrier()
        test.compose(expected.inverse(), measured, inplace=True, copy=False)
    else:
        other = QuantumRegister(width, "expected")
        test.add_register(other)
        test.compose(expected, other, inplace=True, copy=False)
        test.barrier()
        if overlap == "destructive-swap":
            test.cx(measured, other)
            test.h(measured)
            measured += other
        else:
            ancilla = QuantumRegister(1, "ancilla")
            test.add_register(ancilla)
            test.h(ancilla)
            test.cswap([ancilla[0]] * width, measured, other)
            test.h(ancilla)
            measured = list(ancilla)
    bits = ClassicalRegister(len(measured), "meas")
    test.add_register(bits)
    test.measure(measured, bits)
    return test


def shot_fidelities(outcomes: np.ndarray, overlap: str, width: int) -> np.ndarray:
    """Return each shot's unbiased estimate of the fidelity, given its register as an integer."""
    outcomes = np.asarray(outcomes, dtype=np.uint64)
    if overlap == "compute-uncompute":
        return (outcomes == 0).astype(float)
    if overlap == "destructive-swap":
        outcomes = outcomes & (outcomes >> np.uint64(width))
    return 1.0 - 2.0 * (np.bitwise_count(outcomes) & 1)


def estimate_loss(fidelities: Sequence[np.ndarray], overlap: str) -> Estimate:
    """Return 1 minus the mean fidelity, from one array of `shot_fidelities` for each sample."""
    shots = np.array([np.size(sample) for sample in fidelities])
    means = np.array([np.mean(sample) for sample in fidelities])
    failed = 0.0 if overlap == "compute-uncompute" else -1.0
    # Near a perfect fit, few shots fail or none, and their plain variance would claim certainty.
    # Two passes and two failures more, shared among the samples, keep the bar's coverage there
    # (Agresti and Coull's interval).
    added = 2 / len(shots)
    passing = (shots * (means - failed) / (1 - failed) + added) / (shots + 2 * added)
    variances = (1 - failed) ** 2 * passing * (1 - passing) / shots
    return Estimate(float(1 - means.mean()), float(np.sqrt(variances.sum()) / len(shots)))
