"""From a name, an entry of `backends.yaml` or a Qiskit object to the backend that it means."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from qnfl_qiskit.backends.devices import (
    fake_device,
    fake_device_names,
    is_ibm_device,
    is_simulator,
    is_snapshot,
)
from qnfl_qiskit.support.errors import InputError, check_choice
from qnfl_qiskit.support.seeds import Seed
from qnfl_qiskit.support.tokens import redact

if TYPE_CHECKING:
    from qiskit.providers import BackendV2

    from qnfl_qiskit.backends.entries import Entry, IbmEntry
    from qnfl_qiskit.backends.hardware.spending import Confirm
    from qnfl_qiskit.backends.runner import Runner

BACKENDS_FILE = Path("backends.yaml")

Kind = Literal["exact", "statevector", "shots", "fake", "hardware"]

BUILT_IN: dict[str, Kind] = {
    "exact": "exact",
    "aer_statevector": "statevector",
    "aer_shots": "shots",
    "ibm": "hardware",
}


@dataclass(frozen=True)
class Backend:
    """Where circuits run. Nothing is loaded or contacted before `open`."""

    name: str
    kind: Kind
    options: dict[str, Any] = field(default_factory=dict)
    """Aer's options."""
    device: str | BackendV2 | None = None
    """A fake device's name, or the user's own object."""
    ibm: IbmEntry | None = None

    @property
    def is_device(self) -> bool:
        return self.kind in ("fake", "hardware")

    @cached_property
    def identity(self) -> dict[str, Any]:
        """What makes two runs the same work. The cap may change between them, as may the mode."""
        identity: dict[str, Any] = {"name": self.name, **self.options}
        if isinstance(self.device, str) and self.device != self.name:
            identity["device"] = self.device
        if is_simulator(self.device) and not is_snapshot(self.device):
            from qnfl_qiskit.backends.simulated.simulator import simulator_digest

            identity["simulator"] = simulator_digest(self.device)
        if self.ibm is not None:
            free_to_change = {"max_qpu_seconds", "mode", "account", "instance"}
            identity |= self.ibm.model_dump(exclude=free_to_change, exclude_defaults=True)
        return identity

    def open(
        self,
        seed: Seed = None,
        folder: Path | None = None,
        max_qpu_seconds: float | None = None,
        confirm: Confirm | None = None,
        progress: bool | None = None,
    ) -> Runner:
        """Return the runner for this backend's shots. Hardware keeps its journal in `folder`."""
        if self.kind in ("exact", "statevector"):
            raise InputError(
                f"The backend {self.name!r} takes no shots. "
                "Use aer_shots, a fake device such as fake_fez, or ibm."
            )
        if self.kind == "hardware":
            return self._open_hardware(folder, max_qpu_seconds, confirm, progress)
        device = fake_device(self.device) if isinstance(self.device, str) else self.device
        if is_snapshot(device):
            from qnfl_qiskit.backends.simulated.device_model import DeviceModelRunner

            return DeviceModelRunner(device, seed)
        from qiskit_aer import AerSimulator

        from qnfl_qiskit.backends.simulated.simulator import SimulatorRunner

        return SimulatorRunner(self.name, device or AerSimulator(**self.options), seed)

    def _open_hardware(
        self, folder: Path | None, cap: float | None, confirm: Confirm | None, progress: bool | None
    ) -> Runner:
        from qnfl_qiskit.backends.hardware.runner import HardwareRunner

        if self.ibm is None:
            from qnfl_qiskit.backends.hardware.other_provider import OtherProvider

            return HardwareRunner(OtherProvider(self.device), folder, cap, confirm, progress)
        from qnfl_qiskit.backends.hardware.ibm.provider import IbmProvider

        cap = self.ibm.max_qpu_seconds if cap is None else cap
        return HardwareRunner(IbmProvider(self.ibm, self.device), folder, cap, confirm, progress)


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
        return Backend("exact", "exact")
    configured = configured_backends(backends)
    name = backend if backend in configured else _known_name(backend, list(configured))
    if name in configured:
        if configured[name].options:
            from qnfl_qiskit.backends.entries import check_aer_options

            where = f"{backends or BACKENDS_FILE}, entry {name!r}"
            check_aer_options(configured[name].options, where)
        return configured[name]
    if name.startswith("fake_"):
        return Backend(name, "fake", device=name)
    if name.startswith("ibm"):
        from qnfl_qiskit.backends.entries import IbmEntry

        return Backend(name, "hardware", ibm=IbmEntry(device=None if name == "ibm" else name))
    return Backend(name, BUILT_IN[name])


def configured_backends(backends: str | Path | None) -> dict[str, Backend]:
    """Return the entries of the given file, or of the working folder's if there is one."""
    if backends is None and not BACKENDS_FILE.exists():
        return {}
    from qnfl_qiskit.backends.entries import read_entries

    path = backends or BACKENDS_FILE
    configured = {name: _from_entry(name, entry) for name, entry in read_entries(path).items()}
    for name, backend in configured.items():
        # A file must not turn a simulator's name into a paid device.
        usual = "fake" if name in fake_device_names() else BUILT_IN.get(name, backend.kind)
        if backend.kind != usual:
            raise InputError(
                f"{path}, entry {name!r}: key 'type': {name} is built in as another kind of "
                "backend. Give the entry a name of its own."
            )
    return configured


def _known_name(name: str, configured: list[str]) -> str:
    if name.strip().lower() == "cuda":
        raise InputError("The cuda backend is not built yet. Use exact, which runs on the CPU.")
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


def _from_entry(name: str, entry: Entry) -> Backend:
    if entry.type == "ibm":
        return Backend(name, "hardware", ibm=entry)
    if entry.type == "fake":
        return Backend(name, "fake", device=entry.device)
    return Backend(name, BUILT_IN[entry.type], entry.options)


def _from_object(device: object) -> Backend:
    from qiskit.providers import BackendV2

    if not isinstance(device, BackendV2):
        raise InputError(
            f"backend must be a name or a Qiskit BackendV2, not a {type(device).__name__}."
        )
    if is_ibm_device(device):
        from qnfl_qiskit.backends.entries import IbmEntry

        return Backend(device.name, "hardware", device=device, ibm=IbmEntry(device=device.name))
    if not is_simulator(device):  # it may be anyone's paid device
        return Backend(device.name, "hardware", device=device)
    return Backend(device.name, "fake" if device.coupling_map else "shots", device=device)
