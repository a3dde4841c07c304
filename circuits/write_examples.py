"""The example circuits. `python circuits/write_examples.py` writes them."""

from pathlib import Path

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.quantum_info import Operator
from qiskit.synthesis import synth_qft_full

from qnfl_qiskit.circuits.ansatz import u3_cnot_ansatz
from qnfl_qiskit.circuits.overlap import OVERLAP_TESTS
from qnfl_qiskit.circuits.qasm import to_qasm3
from qnfl_qiskit.compiling.preparation import empty_circuit
from qnfl_qiskit.compiling.samples import SamplePair, loss_circuit
from qnfl_qiskit.support.files import write_text


def example_circuits() -> dict[str, tuple[str, QuantumCircuit]]:
    """Return each file's name, with the line that says what it holds, and its circuit."""
    toffoli = QuantumCircuit(3)
    toffoli.ccx(0, 1, 2)
    chain = _heisenberg_steps(4, steps=4)
    examples = {
        "qft": ("Target: the quantum Fourier transform on 3 qubits.", synth_qft_full(3)),
        "toffoli": ("Target: flips qubit 2 where qubits 0 and 1 are both 1.", toffoli),
        "trotter_step": (
            "Target: exp(-0.25i (X0 + X1 + X2)) exp(-0.25i (Z0 Z1 + Z1 Z2)), one Ising step.",
            _trotter_step(3, time=0.25),
        ),
        "heisenberg": (
            "Target: four Trotter steps of an uneven Heisenberg chain of 4 spins in a field.",
            chain.assign_parameters(
                np.random.default_rng(1).uniform(0.1, 0.9, chain.num_parameters).round(2)
            ),
        ),
        "heisenberg_ansatz": ("Ansatz: the same steps, with an angle for each gate.", chain),
        "ansatz": (
            "Ansatz: 14 layers of U3 and CNOT on a line, enough for any 3-qubit target.",
            u3_cnot_ansatz(3, 14, "line"),
        ),
    }
    for overlap, test in OVERLAP_TESTS.items():
        examples[overlap.replace("-", "_")] = (
            f"Overlap by {overlap}: a 3-layer ansatz against the 2-qubit QFT, on Bell pairs.",
            loss_circuit(_bell_pairs(synth_qft_full(2)), u3_cnot_ansatz(2, 3, "line"), test),
        )
    return {f"{name}.qasm": example for name, example in examples.items()}


def write_examples(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, (description, circuit) in example_circuits().items():
        version, rest = to_qasm3(circuit).split("\n", 1)
        write_text(folder / name, f"{version}\n// {description}\n{rest}")


def _trotter_step(qubits: int, time: float) -> QuantumCircuit:
    circuit = QuantumCircuit(qubits)
    for qubit in range(qubits - 1):
        circuit.cx(qubit, qubit + 1)
        circuit.rz(2 * time, qubit + 1)
        circuit.cx(qubit, qubit + 1)
    circuit.rx(2 * time, range(qubits))
    return circuit


def _heisenberg_steps(qubits: int, steps: int) -> QuantumCircuit:
    circuit, angles = QuantumCircuit(qubits), iter(ParameterVector("t", 4 * qubits * steps))
    for _ in range(steps):
        for left in [*range(0, qubits - 1, 2), *range(1, qubits - 1, 2)]:
            for gate in (circuit.rxx, circuit.ryy, circuit.rzz):
                gate(next(angles), left, left + 1)
        for qubit in range(qubits):
            circuit.rz(next(angles), qubit)
    return circuit


def _bell_pairs(target: QuantumCircuit) -> SamplePair:
    circuit = empty_circuit(target.num_qubits, target.num_qubits)
    system, reference = circuit.qregs
    circuit.h(system)
    circuit.cx(system, reference)
    dimension = 2**target.num_qubits
    bell = np.eye(dimension) / dimension**0.5
    return SamplePair(bell, Operator(target).data @ bell, circuit, circuit.compose(target, system))


if __name__ == "__main__":
    write_examples(Path(__file__).parent)
