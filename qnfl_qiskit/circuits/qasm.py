"""Circuits as OpenQASM 3 text."""

import warnings

from qiskit import QuantumCircuit, qasm3
from qiskit.circuit import Barrier, CircuitInstruction, Delay, Measure, Parameter, Reset
from qiskit.exceptions import ExperimentalWarning

from qnfl_qiskit.circuits.synthesis import flattened


def to_qasm3(circuit: QuantumCircuit) -> str:
    """Export a circuit, which OpenQASM holds up to its global phase.

    Parameters are renamed p0, p1, ... with leading zeros, so that they keep their order when a
    reader sorts them by name.
    """
    if not all(map(_is_standard, circuit.data)):  # the exporters go by names
        circuit = flattened(circuit, keep=_is_standard)
    if circuit.num_parameters:
        digits = len(str(circuit.num_parameters - 1))
        names = [Parameter(f"p{i:0{digits}}") for i in range(circuit.num_parameters)]
        return qasm3.dumps(circuit.assign_parameters(names))
    if circuit.layout is None and circuit.count_ops().keys() <= {"u", "cx"}:
        # Qiskit's compiled exporter is 50 times faster, and complete for these two gates.
        with warnings.catch_warnings(action="ignore", category=ExperimentalWarning):
            return qasm3.dumps_experimental(circuit)
    return qasm3.dumps(circuit)


def _is_standard(step: CircuitInstruction) -> bool:
    return step.is_standard_gate() or isinstance(step.operation, Barrier | Delay | Measure | Reset)
