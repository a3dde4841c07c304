"""Limits that are checked before anything large is allocated."""

from pathlib import Path

from qnfl_qiskit.support.errors import InputError
from qnfl_qiskit.support.files import user_path

MAX_SYSTEM_QUBITS = 12
MAX_CIRCUIT_GATES = 5_000_000

_UNCHECKED_BYTES = 2**26


def require_memory(size: float, what: str, remedy: str) -> None:
    """Refuse work that needs `size` bytes when the machine does not have them free."""
    if size <= _UNCHECKED_BYTES:
        return
    import psutil

    available = psutil.virtual_memory().available
    if size > available:
        raise InputError(
            f"{what} needs about {size / 1e9:,.1f} GB of memory, "
            f"and {available / 1e9:,.1f} GB are free. {remedy}"
        )


def require_file(path: str | Path, max_bytes: int) -> Path:
    """Return the path of an existing file of at most `max_bytes`."""
    file = user_path(path)
    if file.is_dir():
        raise InputError(f"{file} is a folder, and a file is needed here.")
    if not file.is_file():
        raise InputError(f"{file}: no such file. Check the name and the working folder.")
    if file.stat().st_size > max_bytes:
        raise InputError(
            f"{file} has {file.stat().st_size / 1e6:,.1f} MB, "
            f"and the limit for this kind of file is {max_bytes / 1e6:,.0f} MB."
        )
    return file
