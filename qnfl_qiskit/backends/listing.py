"""The backends that can be named here, with the entries of `backends.yaml` checked."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from qnfl_qiskit.backends.devices import fake_device_names
from qnfl_qiskit.backends.names import (
    BACKENDS_FILE,
    BUILT_IN,
    configured_backends,
    resolve_backend,
)
from qnfl_qiskit.support.display import Summary
from qnfl_qiskit.support.files import user_path


@dataclass(frozen=True, repr=False)
class BackendList(Summary):
    """`backends` holds a name, a kind and a description for each; `file` is None without one."""

    backends: list[dict[str, str]]
    fake_devices: Sequence[str]
    file: str | None
    has_ibm_account: bool

    def as_dict(self) -> dict[str, Any]:
        return dict(vars(self))

    def _title(self) -> str:
        return "Backends" + (f" ({self.file} is valid)" if self.file else "")

    def _rows(self) -> Sequence[Sequence[str]]:
        return [(each["name"], each["description"]) for each in self.backends]

    def _notes(self) -> Sequence[str]:
        notes = [f"Device models, with their noise: {', '.join(self.fake_devices)}."]
        if not self.has_ibm_account:
            notes.append(
                "No IBM account was found. For real devices, set QISKIT_IBM_TOKEN, or store a key "
                "with QiskitRuntimeService.save_account."
            )
        if self.file is None:
            notes.append(f"`qnfl backends --init` writes a starter {BACKENDS_FILE}.")
        return notes


def list_backends(backends: str | Path | None = None, online: bool = False) -> BackendList:
    """List the built-in backends and those of the file, which is checked.

    With `online`, each IBM backend signs in and shows the device and instance that it would use.
    That costs nothing.
    """
    names = [*BUILT_IN, *configured_backends(backends)]
    named = {name: resolve_backend(name, backends) for name in names}
    file = backends or (BACKENDS_FILE if BACKENDS_FILE.exists() else None)
    saved = user_path("~/.qiskit/qiskit-ibm.json")
    return BackendList(
        [
            {"name": name, "kind": backend.kind, "description": backend.describe(online)}
            for name, backend in named.items()
        ],
        fake_device_names(),
        None if file is None else str(file),
        # The client leaves an empty `{}` behind when it finds no account.
        bool(os.environ.get("QISKIT_IBM_TOKEN")) or (saved.is_file() and saved.stat().st_size > 2),
    )
