"""The limits of a search, and the checks of those that the user sets."""

from typing import Any

from qnfl_qiskit.support.errors import InputError, check_nonnegative

MAX_QUBITS = 6
DEFAULT_TOL = 1e-8
LEAST_TOL = 1e-18


def checked_limits(tol: Any, effort: Any, seconds: Any) -> tuple[float, float, float | None]:
    """Return them as numbers, with an effort of 1 unless one is given."""
    if not LEAST_TOL <= check_nonnegative("tol", tol) < 1:
        raise InputError(
            f"tol is an infidelity, so it must be at least {LEAST_TOL:g} and below 1, not {tol!r}."
        )
    if effort is not None and seconds is not None:
        raise InputError("effort and seconds both say when to stop. Give one or the other.")
    return (
        float(tol),
        1.0 if effort is None else check_nonnegative("effort", effort),
        None if seconds is None else check_nonnegative("seconds", seconds),
    )


def check_qubits(qubits: int) -> None:
    if qubits > MAX_QUBITS:
        raise InputError(
            f"The search takes at most {MAX_QUBITS} qubits, and this has {qubits}. Cut a circuit "
            "into blocks of 3 or 4 qubits and shorten each, or train a shallow ansatz on it."
        )
