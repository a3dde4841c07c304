"""Ising chains of 20, 50 and 100 qubits. `python circuits/wide/write_chains.py` writes them.

`ising_N.qpy` is exp(-2iH) for H = sum of ZZ + 0.75 X + 0.6 Z. `trotter_N.qpy` holds five
second-order Trotter steps of it, which fill 7 brick layers.
"""

from pathlib import Path

from qiskit import QuantumCircuit
from qiskit.circuit.library import PauliEvolutionGate
from qiskit.quantum_info import SparsePauliOp
from qiskit.synthesis import SuzukiTrotter

from qnfl_qiskit.data.io.circuit_files import write_qpy


def chain_circuits() -> dict[str, QuantumCircuit]:
    circuits = {}
    for qubits in (20, 50, 100):
        terms = [("ZZ", [q, q + 1], 1.0) for q in range(qubits - 1)]
        terms += [(p, [q], c) for p, c in [("X", 0.75), ("Z", 0.6)] for q in range(qubits)]
        operator = SparsePauliOp.from_sparse_list(terms, qubits)
        for name, synthesis in [("ising", None), ("trotter", SuzukiTrotter(2, reps=5))]:
            gate = PauliEvolutionGate(operator, 2.0, synthesis=synthesis)
            circuit = QuantumCircuit(qubits, name=f"{name}_{qubits}").compose(gate)
            circuits[f"{name}_{qubits}.qpy"] = circuit.decompose() if synthesis else circuit
    return circuits


if __name__ == "__main__":
    for name, circuit in chain_circuits().items():
        write_qpy(Path(__file__).parent / name, circuit)
