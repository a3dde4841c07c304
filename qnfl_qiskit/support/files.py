"""Files that are replaced whole or not at all."""

import json
import os
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from qnfl_qiskit.support.errors import InputError, notify

PARTIAL_SUFFIX = ".partial"


def user_path(path: str | Path) -> Path:
    """Expand `~` as a shell does, which leaves an unknown `~name` where `Path` would raise."""
    return Path(os.path.expanduser(path))


@contextmanager
def atomic_file(path: str | Path) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` only once it is complete and on disk."""
    path = Path(path)
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}{PARTIAL_SUFFIX}")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        if error.filename == str(partial):
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise
    finally:
        with suppress(OSError):
            partial.unlink()


def write_text(path: str | Path, text: str) -> None:
    with atomic_file(path) as file:
        file.write(text.encode())


def update_text(path: Path, text: str) -> None:
    if not path.is_file() or path.read_bytes() != text.encode():
        write_text(path, text)


def is_whole(path: Path, read: Callable[[Path], object]) -> bool:
    """Whether one of our own files is there and can be read. If it is damaged, say so."""
    if not path.exists():
        return False
    try:
        read(path)
    except InputError:
        notify(f"{path} is damaged, and is made again.")
        return False
    return True


def write_json(path: str | Path, content: Any) -> None:
    write_text(path, json.dumps(content, indent=2) + "\n")


def write_array(path: str | Path, array: np.ndarray) -> None:
    with atomic_file(path) as file:
        np.save(file, array, allow_pickle=False)


def write_arrays(path: str | Path, **arrays: Any) -> None:
    with atomic_file(path) as file:
        np.savez(file, **arrays)


def read_array(path: Path) -> np.ndarray:
    """Read an `.npy` file. Mapping it first shows a false size before memory is spent on it."""
    try:
        return np.array(np.lib.format.open_memmap(path, mode="r"))
    except (OSError, ValueError, EOFError) as error:
        raise InputError(
            f"{path} is missing, damaged or not an .npy array ({error}). "
            "Restore it, or write it with numpy.save from an array of numbers."
        ) from None
