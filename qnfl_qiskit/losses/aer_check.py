"""Aer's check of a trained circuit, against the exact engine."""

from dataclasses import dataclass

import numpy as np
from qiskit.circuit import CircuitInstruction
from qiskit_aer import AerSimulator
from qiskit_aer.library import SaveStatevector, SaveUnitary, SetStatevector

from qnfl_qiskit.circuits.lowering import LoweredCircuit
from qnfl_qiskit.compiling.native import for_aer, succeeded
from qnfl_qiskit.data.training_set import TrainingSet
from qnfl_qiskit.engine.choice import engine_for, unitary_of

# Gates times matrix entries: a fifth of a second.
_WHOLE_UNITARY_WORK = 1e8


@dataclass(frozen=True)
class AerCheck:
    """What Aer made of a trained circuit.

    `loss` is over the states that `covered` names. `difference` is the largest distance between
    what Aer and the exact engine make of one of them, global phase aside.
    """

    loss: float
    difference: float
    covered: str


def aer_check(data: TrainingSet, lowered: LoweredCircuit, parameters: np.ndarray) -> AerCheck:
    """Run the bound circuit on Aer once: on every sample if that is quick, else on a state.

    That state is the first input's leading Schmidt vector, which costs 1/d of the whole unitary.
    """
    circuit = for_aer(lowered.circuit.assign_parameters(parameters))
    simulator = AerSimulator(max_parallel_threads=1)  # too little work to share between threads
    inputs, outputs = data.input_matrices, data.output_matrices
    if len(circuit) * data.dimension**2 <= _WHOLE_UNITARY_WORK:
        covered = "all samples"
        circuit.append(SaveUnitary(circuit.num_qubits), circuit.qubits)
        result = succeeded(simulator.run(circuit, method="unitary", shots=1).result())
        on_aer, exact = result.get_unitary().data, unitary_of(lowered, parameters)
        images = on_aer @ inputs
    else:
        covered = "one state of the first sample"
        turn = np.linalg.svd(inputs[0], full_matrices=False).Vh[:1].conj().T
        scale = np.linalg.norm(inputs[0] @ turn)
        inputs, outputs = inputs[:1] @ turn / scale, outputs[:1] @ turn / scale
        circuit.data.insert(0, CircuitInstruction(SetStatevector(inputs.ravel()), circuit.qubits))
        circuit.append(SaveStatevector(circuit.num_qubits), circuit.qubits)
        result = succeeded(simulator.run(circuit, method="statevector", shots=1).result())
        on_aer = result.get_statevector().data[:, None]
        exact = engine_for(lowered, inputs[0]).apply(parameters).output
        images = on_aer[None]
    fidelities = np.abs(np.einsum("jsr,jsr->j", outputs.conj(), images)) ** 2
    phase = np.exp(1j * np.angle(np.vdot(exact, on_aer)))
    difference = np.linalg.norm(on_aer - phase * exact, axis=0).max()
    return AerCheck(float(1 - fidelities.mean()), float(difference), covered)
