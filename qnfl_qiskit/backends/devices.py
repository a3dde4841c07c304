"""Qiskit's backend objects: the snapshots of IBM's devices, and what kind an object is."""

from __future__ import annotations

import sys
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from qiskit.providers import BackendV2

USUAL_REPETITION_DELAY = 250e-6


@cache
def fake_device_names() -> tuple[str, ...]:
    return tuple(sorted(file.stem for file in _snapshots().glob("*/fake_*.py")))


def snapshot_files(name: str) -> tuple[Path, Path]:
    """Return the files of a fake device's configuration and calibration."""
    city = name.removeprefix("fake_")
    return _snapshots() / city / f"conf_{city}.json", _snapshots() / city / f"props_{city}.json"


def _snapshots() -> Path:
    """Find the client's folder without importing the client, which is slow."""
    spec = find_spec("qiskit_ibm_runtime")
    assert spec is not None
    return Path(str(spec.origin)).parent / "fake_provider" / "backends"


@cache
def fake_device(name: str) -> BackendV2:
    from qiskit_ibm_runtime import fake_provider

    classes = vars(fake_provider).values()
    return next(each for each in classes if getattr(each, "backend_name", None) == name)()


def repetition_delay(device: BackendV2) -> float:
    """Return the pause between two shots, in seconds, which is most of what a shot costs."""
    if is_snapshot(device) or is_ibm_device(device):
        return getattr(device.configuration(), "default_rep_delay", USUAL_REPETITION_DELAY)
    return USUAL_REPETITION_DELAY


def has_edges(device: BackendV2) -> bool:
    # Aer builds its target slowly, and anew at each request.
    return bool((device.configuration() if is_aer(device) else device).coupling_map)


def is_aer(device: BackendV2) -> bool:
    return _is_a(device, "qiskit_aer.backends.aerbackend", "AerBackend")


def is_ibm_device(device: BackendV2) -> bool:
    return _is_a(device, "qiskit_ibm_runtime", "IBMBackend")


def is_snapshot(device: BackendV2) -> bool:
    return _is_a(device, "qiskit_ibm_runtime.fake_provider.fake_backend", "FakeBackendV2")


def is_simulator(device: BackendV2) -> bool:
    """Say whether the object is of a class that is known to run on this machine, for free."""
    return (
        is_aer(device)
        or _is_a(device, "qiskit.providers.fake_provider", "GenericBackendV2")
        or _is_a(device, "qiskit.providers.basic_provider", "BasicSimulator")
    )


def _is_a(value: object, module: str, class_name: str) -> bool:
    """Check a class without importing it: if its module is not loaded, it has no instances."""
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], class_name))
