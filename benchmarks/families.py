"""Families of ansatz that researchers bring, each with targets within its reach."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector, library

import qnfl_qiskit as qnfl


class Family(NamedTuple):
    """A target is the ansatz at angles drawn uniformly between `low` and `high`."""

    ansatz: Callable[[], QuantumCircuit]
    low: float = 0.0
    high: float = 2 * np.pi
    samples: int | None = None  # by default, one more than it needs

    def target(self, ansatz: QuantumCircuit, seed: int) -> QuantumCircuit:
        rng = np.random.default_rng(seed)
        return ansatz.assign_parameters(rng.uniform(self.low, self.high, ansatz.num_parameters))


def bonds(qubits: int) -> list[tuple[int, int]]:
    return [(q, q + 1) for first in (0, 1) for q in range(first, qubits - 1, 2)]


def heisenberg(qubits: int, steps: int) -> QuantumCircuit:
    """Each bond's three gates share an angle."""
    circuit, angles = QuantumCircuit(qubits), iter(ParameterVector("t", steps * (qubits - 1)))
    for bond in bonds(qubits) * steps:
        angle = next(angles)
        for gate in (circuit.rxx, circuit.ryy, circuit.rzz):
            gate(angle, *bond)
    return circuit


def ising(qubits: int, steps: int, shared: bool = False) -> QuantumCircuit:
    """With `shared`, a step has one angle for all bonds and one for all fields, as in QAOA."""
    circuit, angles = QuantumCircuit(qubits), iter(ParameterVector("t", 2 * qubits * steps))
    for _ in range(steps):
        for gate, places in ((circuit.rzz, bonds(qubits)), (circuit.rx, zip(range(qubits)))):
            common = next(angles) if shared else None
            for place in places:
                gate(common if shared else next(angles), *place)
    return circuit


FAMILIES = {
    "Heisenberg, 4 qubits, 2 steps": Family(lambda: heisenberg(4, 2), 0.1, 1.0),
    "Heisenberg, 8 qubits, 2 steps": Family(lambda: heisenberg(8, 2), 0.1, 1.0),
    "Ising, 5 qubits, 3 steps": Family(lambda: ising(5, 3), 0.1, 1.0),
    "Ising, 8 qubits, 2 steps": Family(lambda: ising(8, 2), 0.1, 1.0),
    "QAOA, 6 qubits, 3 rounds": Family(lambda: ising(6, 3, shared=True)),
    "U3+CNOT, 3 qubits, 3 layers": Family(lambda: qnfl.u3_cnot_ansatz(3, 3, "line")),
    "U3+CNOT, 4 qubits, 6 layers": Family(lambda: qnfl.u3_cnot_ansatz(4, 6, "line")),
    "the same from more samples": Family(lambda: qnfl.u3_cnot_ansatz(4, 6, "line"), samples=16),
    "U3+CNOT, 6 qubits, 2 layers": Family(lambda: qnfl.u3_cnot_ansatz(6, 2, "line")),
    "efficient_su2(4, reps=2)": Family(lambda: library.efficient_su2(4, reps=2)),
    "real_amplitudes(5, reps=3)": Family(lambda: library.real_amplitudes(5, reps=3)),
    "excitation_preserving(4, reps=2)": Family(lambda: library.excitation_preserving(4, reps=2)),
    "pauli_two_design(6, reps=3)": Family(lambda: library.pauli_two_design(6, reps=3, seed=1)),
}
