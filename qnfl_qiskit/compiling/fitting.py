"""Small isometries, fitted numerically with about the fewest CNOTs between neighbours."""

import math
from collections.abc import Iterator
from functools import cache
from itertools import islice

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector

from qnfl_qiskit.circuits.lowering import LoweredCircuit, lower
from qnfl_qiskit.circuits.synthesis import TOLERANCE, Block, applied, qubits_for
from qnfl_qiskit.engine.column_fit import ColumnFit
from qnfl_qiskit.optimize.least_squares import levenberg_marquardt
from qnfl_qiskit.support.threads import one_blas_thread

# Of real numbers to match. A fit of this size takes a fraction of a second.
_MAX_NUMBERS = 250

# Starts times numbers: many starts where they are cheap, so that no small fit needs a CNOT more.
_EFFORT = 300
_MAX_STEPS = 120
_SMALL_FIT_EVALUATIONS = 12_000


def fitted_block(columns: np.ndarray) -> Block | None:
    """Fit a circuit to orthonormal columns, up to a phase for each. None if it is out of reach."""
    dimension, count = columns.shape
    numbers = count * (2 * dimension - count - 1)
    if numbers > _MAX_NUMBERS:
        return None
    qubits = qubits_for(dimension)
    first_columns = np.eye(dimension, count, dtype=complex)
    rng = np.random.default_rng(0)
    for cnots in _lengths(columns, numbers):
        template = _template(qubits, cnots)
        fit = ColumnFit(template, first_columns, columns, [1] * count, tol=0)
        for _ in range(_EFFORT // numbers if cnots or qubits == 1 else 2):
            start = rng.uniform(0, 2 * np.pi, template.num_parameters)
            # So few CNOTs leave valleys too narrow for L-BFGS to reach rounding.
            steps = levenberg_marquardt(fit.residuals, start, stall=0.1)
            with one_blas_thread(numbers):
                for step in islice(steps, max(_MAX_STEPS, _SMALL_FIT_EVALUATIONS // len(start))):
                    if 2 * count * step.value <= (TOLERANCE / 100) ** 2:
                        circuit = template.circuit.assign_parameters(step.x)
                        return Block(circuit, applied(circuit, first_columns))
    return None


def _lengths(columns: np.ndarray, numbers: int) -> Iterator[int]:
    """The CNOT counts to try. Generic columns all end at the first, and so share one shape."""
    dimension, count = columns.shape
    qubits = qubits_for(dimension)
    if np.linalg.matrix_rank(columns[:, 0].reshape(2, -1), TOLERANCE) == 1:
        yield 0  # the last qubit is not entangled, so perhaps none is
    if qubits > 1:
        # Each qubit brings two angles and each CNOT four, but fewer while its qubits are new.
        idle = qubits - qubits_for(count)
        # Larger fits crawl unless they have a few to spare.
        fewest = math.ceil((numbers - 2 * qubits + idle) / 4) + numbers // 60
        yield from (fewest, fewest + 1, fewest + 2 + fewest // 4)


@cache
def _template(qubits: int, cnots: int) -> LoweredCircuit:
    """CNOTs that sweep along the line. A third angle in a `u` would only repeat another's work."""
    angles = iter(ParameterVector("angle", 2 * qubits + 4 * cnots))
    circuit = QuantumCircuit(qubits)
    for qubit in range(qubits):
        circuit.u(next(angles), next(angles), 0, qubit)
    for index in range(cnots):
        control = index % (qubits - 1)
        circuit.cx(control, control + 1)
        for qubit in (control, control + 1):
            circuit.u(next(angles), next(angles), 0, qubit)
    return lower(circuit)
