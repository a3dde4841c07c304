"""The two sides of a user's training set, read and checked against each other."""

from typing import Any

from qnfl_qiskit.data.densities import as_vectors_if_pure, read_any_states
from qnfl_qiskit.data.precision import printed_precision
from qnfl_qiskit.data.states import EXACT, GivenStates
from qnfl_qiskit.support.errors import InputError, check_count, check_nonnegative
from qnfl_qiskit.support.limits import require_memory

MAX_SAMPLES = 1_000_000
MAX_PRECISION = 1e-2

# Inputs, outputs, and the copies that analysing them takes.
_WORKING_COPIES = 7


def require_room(samples: int, amplitudes: int) -> None:
    """Refuse a training set that is past the limit or the free memory."""
    check_count("samples", samples, maximum=MAX_SAMPLES)
    require_memory(
        _WORKING_COPIES * 16 * samples * amplitudes,
        "This training set",
        "Use fewer samples, or a smaller reference.",
    )


def read_inputs(inputs: Any, d: int) -> GivenStates:
    given = as_vectors_if_pure(read_any_states(inputs, "inputs"))
    if given.rows.shape[1] < d:
        raise InputError(
            f"There are {_shape(given)} in inputs, but the system alone has dimension {d:,}. "
            "Each state must cover the system qubits, and then any reference qubits."
        )
    require_room(len(given.rows), given.rows[0].size)
    return given


def read_outputs(outputs: Any, inputs: GivenStates, d: int) -> GivenStates:
    """A channel may change the system's size, but leaves the reference."""
    count, levels = inputs.rows.shape[:2]
    wanted = as_vectors_if_pure(read_any_states(outputs, "outputs", count))
    if len(wanted.rows) != count or wanted.rows.shape[1] <= levels // d:
        raise InputError(
            f"There are {_shape(inputs)} in inputs, and {_shape(wanted)} in outputs. "
            "Give one output for each input, on the same qubits."
        )
    return wanted


def checked_precision(precision: float | None) -> float | None:
    if precision is None:
        return None
    if check_nonnegative("precision", precision) > MAX_PRECISION:
        raise InputError(
            f"precision must be at most {MAX_PRECISION}, not {precision}. "
            "Give the size of the error, such as 1e-4 for four decimals."
        )
    return max(float(precision), EXACT)


def stated_precision(states: GivenStates) -> float | None:
    """Return the step to which the states were rounded, if they show one."""
    return states.precision or printed_precision(states)


def _shape(states: GivenStates) -> str:
    unit = "amplitudes" if states.rows.ndim == 2 else "levels"
    return "{:,} states of {:,} {}".format(*states.rows.shape[:2], unit)
