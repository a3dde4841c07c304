"""The one place where an engine is chosen for a circuit."""

import numpy as np
from numpy.typing import DTypeLike

from qnfl_qiskit.circuits.lowering import LoweredCircuit
from qnfl_qiskit.engine.cpu.engine import CpuEngine
from qnfl_qiskit.engine.protocol import Engine


def engine_for(
    circuit: LoweredCircuit, columns: np.ndarray, precision: DTypeLike = np.float64
) -> Engine:
    """`precision` is that of the sweeps alone: what goes in and comes out is float64."""
    return CpuEngine(circuit, columns, precision)


def unitary_of(circuit: LoweredCircuit, parameters: np.ndarray) -> np.ndarray:
    """The circuit's matrix, global phase included."""
    identity = np.eye(2**circuit.num_qubits, dtype=complex)
    return engine_for(circuit, identity).apply(parameters).output
