"""Matrices, operators and circuits as checked unitary matrices."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from qnfl_qiskit.layouts import KEEP_LAYOUT, without_layout
from qnfl_qiskit.support.errors import InputError, notify
from qnfl_qiskit.support.limits import MAX_LINE_QUBITS, MAX_SYSTEM_QUBITS, is_wide, require_memory
from qnfl_qiskit.support.linalg import nearest_isometry
from qnfl_qiskit.support.threads import one_blas_thread

if TYPE_CHECKING:
    from qiskit import QuantumCircuit

# Entries of U^H U - I: what arithmetic leaves, and what three printed digits leave.
ARITHMETIC_ERROR = 1e-12
ROUNDING_ERROR = 5e-3
# Long circuits gather more than arithmetic error, which is mended without a word.
SILENT_ERROR = 1e-10
_PROBED_SIZE = 128
_NOT_GATES = {"barrier", "delay", "reset", "initialize", "for_loop", "box"}


def as_unitary(target: Any, name: str = "target") -> np.ndarray:
    """Return the matrix of an array, an `Operator`, a gate or a circuit on 1 to 12 qubits.

    A matrix that is unitary up to rounding is replaced by the nearest unitary, with a notice.
    """
    matrix = as_complex_array(
        target if isinstance(target, np.ndarray) else _data(target, name), name
    )
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise InputError(f"{name} must be a square matrix, but has shape {matrix.shape}.")
    _check_qubits(qubits_of(len(matrix), f"{name} has {len(matrix):,} rows"), name)
    with np.errstate(all="ignore"), one_blas_thread(len(matrix)):
        if len(matrix) >= _PROBED_SIZE and _returns_probes(matrix):
            return matrix
        gram = matrix.conj().T @ matrix
    gram.flat[:: len(gram) + 1] -= 1
    error = np.abs(gram).max()
    if error <= ARITHMETIC_ERROR:
        return matrix
    if not error <= ROUNDING_ERROR:
        raise InputError(
            f"{name} is not unitary: U^H U differs from the identity by {error:.2g}. Check for a "
            "missing factor or imaginary part, and give at least three decimals."
            + " For a channel, give a Qiskit object or an array of Kraus operators."
            * (name != "unitary")
        )
    if error > SILENT_ERROR:
        notify(f"{name} is unitary only to {error:.0e}, so the nearest unitary is used.")
    return nearest_isometry(matrix)


def _returns_probes(matrix: np.ndarray) -> bool:
    """A few random vectors show any entry's fault, for far less work than the whole product."""
    probes = np.exp(2j * np.pi * np.random.default_rng(0).random((4, len(matrix))))
    returned = ((probes @ matrix.T).conj() @ matrix).conj()
    return bool(np.abs(returned - probes).max() <= ARITHMETIC_ERROR)


def is_wide_circuit(target: Any) -> bool:
    """Whether a target is a circuit or a gate with too many qubits for a matrix."""
    if not hasattr(target, "inverse"):
        return False
    layout = getattr(target, "layout", None)  # a transpiler's ancillas do not count
    return is_wide(target.num_qubits if layout is None else len(layout.initial_index_layout(True)))


def as_target(target: Any) -> tuple[Any, QuantumCircuit | None]:
    """Return a target's own read-only matrix, and its gates if it came as a circuit.

    A circuit past 12 qubits has None for its matrix.
    """
    circuit = None
    if not isinstance(target, np.ndarray):
        from qiskit import QuantumCircuit

        if is_wide_circuit(target) and not isinstance(target, QuantumCircuit):
            target = QuantumCircuit(target.num_qubits).compose(target)
        if isinstance(target, QuantumCircuit):
            target = circuit = bare_gates(target, "target")
            if is_wide(circuit.num_qubits):
                check_target_circuit(circuit, "target")
                return None, circuit
    matrix = as_unitary(target).copy()
    matrix.flags.writeable = False
    return matrix, circuit


def as_complex_array(values: Any, name: str) -> np.ndarray:
    """Return finite complex numbers; the array may share memory with `values`."""
    try:
        array = np.asarray(values)
        if array.dtype.kind in "iufcbO":
            array = array.astype(complex, copy=False)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be an array of numbers, in rows of equal length.") from None
    if array.dtype != complex:
        raise InputError(f"{name} must hold numbers, not text or records.")
    if not np.isfinite(array).all():
        raise InputError(f"{name} holds NaN or infinity. Check how it was computed or saved.")
    return array


def qubits_of(dimension: int, subject: str) -> int:
    """Return n for a dimension of 2^n; `subject` starts the message for any other."""
    if dimension < 2 or dimension & (dimension - 1):
        raise InputError(f"{subject}, but qubits need a power of two: 2, 4, 8, ...")
    return dimension.bit_length() - 1


def bare_gates(circuit: QuantumCircuit, name: str) -> QuantumCircuit:
    """Return a copy without barriers, first resets, final measurements and a transpiler's layout.

    Any other step that is not unitary is refused.
    """
    is_bare = not circuit.clbits and _NOT_GATES.isdisjoint(circuit.count_ops())
    bare = circuit.copy() if is_bare else _without_readout(circuit, name)
    return bare if circuit.layout is None else without_layout(bare, circuit.layout, name)


def _without_readout(circuit: QuantumCircuit, name: str) -> QuantumCircuit:
    from qiskit.circuit import Barrier, Delay, Measure, QuantumCircuit, Reset
    from qiskit.circuit.library import Initialize

    bare = QuantumCircuit(circuit.qubits, name=circuit.name, global_phase=circuit.global_phase)
    bare.add_register(*circuit.qregs)
    used: set[object] = set()
    measured: set[object] = set()
    read_from = {}
    for step in circuit.data:
        # By its class, since a user's own gate may have any name.
        operation = None if step.is_standard_gate() else step.operation
        if isinstance(operation, Barrier | Delay):
            continue
        if isinstance(operation, Measure):
            measured.update(step.qubits)
            read_from[step.clbits[0]] = circuit.find_bit(step.qubits[0]).index
        elif (
            step.clbits
            or step.is_control_flow()
            or not measured.isdisjoint(step.qubits)
            or (isinstance(operation, Reset | Initialize) and not used.isdisjoint(step.qubits))
        ):
            when = "" if measured.isdisjoint(step.qubits) else " after a measurement"
            raise InputError(
                f"{name} is not a plain sequence of gates: it has {step.name!r}{when}. "
                "Keep only gates and final measurements, and write loops out."
            )
        elif not isinstance(operation, Reset):
            used.update(step.qubits)
            bare.append(step, copy=False)
    order, caveat = [read_from[bit] for bit in circuit.clbits if bit in read_from], ""
    if circuit.layout is not None:
        caveat = " The transpiler drops phases and swaps before them, so transpile without them."
    elif order != sorted(order):
        caveat = f" They put the qubits in another order, which is ignored. {KEEP_LAYOUT}"
    if measured:
        notify(f"The final measurements of {name} are left out.{caveat}")
    return bare


def check_target_circuit(circuit: QuantumCircuit, name: str) -> None:
    """Refuse a circuit that stands for no unitary, or one that is too large."""
    if not is_wide(circuit.num_qubits):
        _check_qubits(circuit.num_qubits, name)
    elif circuit.num_qubits > MAX_LINE_QUBITS:
        raise InputError(
            f"{name} acts on {circuit.num_qubits:,} qubits, and the limit is {MAX_LINE_QUBITS:,}."
        )
    require_bound(circuit, name)


def require_bound(circuit: QuantumCircuit, name: str) -> None:
    if circuit.num_parameters:
        raise InputError(
            f"{name} has parameters without values, such as {circuit.parameters[0].name!r}. "
            "Give them values first, with assign_parameters."
        )


def _data(target: Any, name: str) -> Any:
    from qiskit import QiskitError, QuantumCircuit
    from qiskit.quantum_info import Operator

    if isinstance(target, str | Path | int):
        raise InputError(
            f"{name} must be a matrix or a circuit, not {target!r}. "
            "qnfl.read_target(path) reads one, and qnfl.random_target(qubits) draws one."
        )
    if isinstance(target, list | tuple) and any(map(_is_whole_target, target)):
        raise InputError(
            f"{name} must be one matrix or circuit, not a list of file names or targets. "
            "Give one at a time; qnfl.read_target(path) reads a file."
        )
    if not hasattr(target, "num_qubits"):
        return target
    if isinstance(target, QuantumCircuit):
        target = bare_gates(target, name)
        _check_qubits(target.num_qubits, name)
        require_bound(target, name)
    elif target.num_qubits is not None:
        _check_qubits(target.num_qubits, name)
    try:
        return Operator(target).data
    except (QiskitError, TypeError, ValueError) as error:
        raise InputError(
            f"{name} has no unitary matrix ({error}). Give a matrix, or a circuit of gates only."
        ) from None


def _is_whole_target(item: Any) -> bool:
    is_matrix = isinstance(item, np.ndarray) and item.ndim == 2
    return is_matrix or isinstance(item, str | Path) or hasattr(item, "to_instruction")


def _check_qubits(qubits: int, name: str) -> None:
    if not 1 <= qubits <= MAX_SYSTEM_QUBITS:
        raise InputError(
            f"{name} acts on {qubits} qubits, and the limit is 1 to {MAX_SYSTEM_QUBITS}. "
            f"Leave out qubits that it does not use. {KEEP_LAYOUT} "
            "A wider target must be a circuit on a line."
        )
    require_memory(4 * 16 * 4**qubits, f"The matrix of {name}", "Use fewer qubits.")
