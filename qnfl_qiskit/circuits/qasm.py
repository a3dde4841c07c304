"""Circuits as OpenQASM 3 text."""

import warnings

from qiskit import QuantumCircuit, qasm3
from qiskit.circuit import Parameter
from qiskit.exceptions import ExperimentalWarning


def to_qasm3(circuit: QuantumCircuit) -> str:
    """Export a circuit, which OpenQASM holds up to its global phase.

    Parameters are renamed p0, p1, ... with leading zeros, so that they keep their order when a
    reader sorts them by name.
    """
    if circuit.num_parameters:
        digits = len(str(circuit.num_parameters - 1))
        names = [Parameter(f"p{i:0{digits}}") for i in range(circuit.num_parameters)]
        return qasm3.dumps(circuit.assign_parameters(names))
    if circuit.layout is None and circuit.count_ops().keys() <= {"u", "cx"}:
        # Qiskit's compiled exporter is 50 times faster, and complete for these two gates.
        with warnings.catch_warnings(action="ignore", category=ExperimentalWarning):
            return qasm3.dumps_experimental(circuit)
    return qasm3.dumps(circuit)
