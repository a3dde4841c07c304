"""The error of a search's circuit once a device's gates add their noise."""

from qiskit.transpiler import Target

from qnfl_qiskit.compiling.native import circuit_cost, compile_circuits
from qnfl_qiskit.compiling.search.gates import Gates

# A device reports average gate infidelities. On two qubits, the process infidelity is 5/4 of that.
_PROCESS = 1.25


def error_on(target: Target, gates: Gates, amplitudes: int) -> float:
    """Estimate it on the device's best qubits, with all noise depolarizing and no readout error.

    `amplitudes` is the size of the goal's columns, with which even pure noise overlaps.
    """
    (compiled,) = compile_circuits([gates.circuit().measure_all(inplace=False)], target)
    compiled.data = [step for step in compiled.data if step.name != "measure"]
    success = circuit_cost(compiled, target).success ** _PROCESS
    return success * gates.error + (1 - success) * (1 - 1 / amplitudes)
