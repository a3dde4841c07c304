"""From a name, an entry of `backends.yaml` or a Qiskit object to the backend that it means."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from qnfl_qiskit.backends.backend import AerStatevector, Backend, Exact
from qnfl_qiskit.backends.devices import (
    fake_device_names,
    is_ibm_device,
    is_simulator,
    is_snapshot,
)
from qnfl_qiskit.backends.hardware.backends import Files, Ibm, OtherDevice
from qnfl_qiskit.backends.simulated.backends import DeviceModel, Simulator
from qnfl_qiskit.support.errors import InputError, check_choice
from qnfl_qiskit.support.tokens import redact

if TYPE_CHECKING:
    from qiskit.providers import BackendV2

    from qnfl_qiskit.backends.entries import Entry

BACKENDS_FILE = Path("backends.yaml")
BUILT_IN = ("exact", "aer_statevector", "aer_shots", "ibm")

_ON_AER: dict[str, Any] = {"aer_statevector": AerStatevector, "aer_shots": Simulator}


def resolve_backend(
    backend: str | Backend | BackendV2, backends: str | Path | None = None
) -> Backend:
    """Return the backend that a name or a Qiskit `BackendV2` stands for, without any network.

    Names are looked up in the file `backends`, or else in the working folder's `backends.yaml`,
    and then among those built in.
    """
    if isinstance(backend, Backend):
        return backend
    if not isinstance(backend, str):
        return _from_object(backend)
    if backend == "exact" and backends is None:
        return Exact(backend)
    configured = configured_backends(backends)
    name = backend if backend in configured else _known_name(backend, list(configured))
    if name not in configured:
        return _built_in(name)
    if options := getattr(configured[name], "aer_options", None):
        from qnfl_qiskit.backends.entries import check_aer_options

        check_aer_options(options, f"{backends or BACKENDS_FILE}, entry {name!r}")
    return configured[name]


def configured_backends(backends: str | Path | None) -> dict[str, Backend]:
    """Return the entries of the given file, or of the working folder's if there is one."""
    if backends is None and not BACKENDS_FILE.exists():
        return {}
    from qnfl_qiskit.backends.entries import read_entries

    path = backends or BACKENDS_FILE
    configured = {name: _from_entry(name, entry) for name, entry in read_entries(path).items()}
    for name, backend in configured.items():
        # A file must not turn a simulator's name into a paid device.
        if name in (*BUILT_IN, *fake_device_names()) and type(backend) is not type(_built_in(name)):
            raise InputError(
                f"{path}, entry {name!r}: key 'type': {name} is built in as another kind of "
                "backend. Give the entry a name of its own."
            )
    return configured


def _known_name(name: str, configured: list[str]) -> str:
    try:
        return check_choice("backend", redact(name), [*configured, *BUILT_IN, *fake_device_names()])
    except InputError as error:
        if name.startswith("ibm_"):
            return name
        raise InputError(
            f"{str(error).partition(' Choose from')[0]} Choose from: "
            f"{', '.join([*configured, *BUILT_IN])}, or a fake device such as fake_fez. "
            "`qnfl backends` lists them all."
        ) from None


def _built_in(name: str) -> Backend:
    if name.startswith("fake_"):
        return DeviceModel(name, name)
    if name.startswith("ibm"):
        from qnfl_qiskit.backends.entries import IbmEntry

        return Ibm(name, IbmEntry(device=None if name == "ibm" else name))
    return Exact(name) if name == "exact" else _ON_AER[name](name, {})


def _from_entry(name: str, entry: Entry) -> Backend:
    if entry.type == "ibm":
        return Ibm(name, entry)
    if entry.type == "files":
        return Files(name)
    if entry.type == "fake":
        return DeviceModel(name, entry.device, entry.twirling, entry.limits)
    return _ON_AER[entry.type](name, entry.options)


def _from_object(device: object) -> Backend:
    from qiskit.providers import BackendV2

    if not isinstance(device, BackendV2):
        raise InputError(
            f"backend must be a name or a Qiskit BackendV2, not a {type(device).__name__}."
        )
    if is_ibm_device(device):
        from qnfl_qiskit.backends.entries import IbmEntry

        return Ibm(device.name, IbmEntry(device=device.name), device)
    if is_snapshot(device):
        return DeviceModel(device.name, device)
    if is_simulator(device):
        return Simulator(device.name, {}, device)
    return OtherDevice(device.name, device)
