"""The backends whose shots are simulated on this machine."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from qnfl_qiskit.backends.backend import Sampling, listed
from qnfl_qiskit.backends.devices import fake_device, fake_device_names, has_edges, is_aer
from qnfl_qiskit.backends.packing.limits import ChipLimits
from qnfl_qiskit.backends.requests import Circuits
from qnfl_qiskit.backends.twirling import Twirling
from qnfl_qiskit.backends.work import Work
from qnfl_qiskit.storage.identity import Identity, contents, digest

if TYPE_CHECKING:
    from qiskit.providers import BackendV2
    from qiskit.transpiler import Target

    from qnfl_qiskit.backends.runner import Runner
    from qnfl_qiskit.backends.simulated.device_model import DeviceModelRunner


class Simulated(Sampling):
    """Its runner costs nothing to open."""

    def check(self, circuits: Circuits | None) -> None:
        if circuits is not None:
            self.open_to_compile().check_size(circuits.qubits, circuits.gates)


@dataclass(frozen=True)
class Simulator(Simulated):
    """Aer with the options of an entry, or a simulator object of the user's, run as it is."""

    aer_options: Mapping[str, Any]
    given: BackendV2 | None = None

    kind = "shots"

    @cached_property
    def _simulator(self) -> BackendV2:
        from qiskit_aer import AerSimulator

        return self.given or AerSimulator(**self.aer_options)

    @property
    def is_device(self) -> bool:
        return self.given is not None and has_edges(self.given)

    @property
    def is_noisy(self) -> bool:
        return has_edges(self._simulator) or bool(self._simulator.options.get("noise_model"))

    @cached_property
    def identity(self) -> Identity:
        if self.given is None:
            return super().identity
        qubits = list(map(str, self.given.target.qubit_properties or ()))
        lists = {k: v for k, v in self.given.options.items() if isinstance(v, list | tuple)}
        return super().identity | Identity(
            {}, {"backend_details": digest([qubits, contents(lists)])}
        )

    def describe(self, online: bool = False) -> str:
        return f"shots on Aer, without noise{listed(self.aer_options)}"

    def open(self, work: Work) -> Runner:
        from qnfl_qiskit.backends.simulated.simulator import SimulatorRunner

        return SimulatorRunner(self.name, self._simulator, self.is_noisy, work)

    def _settings(self) -> Mapping[str, Any]:
        """Tell simulators apart that share a name, as all of Aer's do whatever their noise."""
        if (given := self.given) is None:
            return self.aer_options
        options = {k: v for k, v in given.options.items() if isinstance(v, int | float | str)}
        # Other simulators derive theirs from the target, when they first run.
        noise = given.options.noise_model if is_aer(given) else None
        errors = noise.to_dict(serializable=True)["errors"] if noise else []
        channels = [{**error, "id": None} for error in errors]  # an id is drawn for each object
        return {"simulator": digest([options, channels, _gates(given.target)])}


@dataclass(frozen=True)
class DeviceModel(Simulated):
    """The snapshot of an IBM device, by its name or as the user's object, which may be edited."""

    device: str | BackendV2
    twirling: Twirling = Twirling()  # noqa: RUF009
    limits: ChipLimits = ChipLimits()  # noqa: RUF009

    kind = "fake"

    def describe(self, online: bool = False) -> str:
        return f"shots with the noise of {self.device}{listed(self._chosen)}"

    def open(self, work: Work) -> DeviceModelRunner:
        from qnfl_qiskit.backends.simulated.device_model import DeviceModelRunner
        from qnfl_qiskit.backends.simulated.snapshot import Snapshot

        return DeviceModelRunner(Snapshot.of(self.device), self.twirling, self.limits, work)

    @property
    def _chosen(self) -> dict[str, Any]:
        twirls = {f"twirl_{what}": on for what, on in self.twirling._asdict().items()}
        return {key: value for key, value in (twirls | self.limits._asdict()).items() if value}

    def _settings(self) -> Mapping[str, Any]:
        if isinstance(self.device, str):
            return self._chosen | ({} if self.device == self.name else {"device": self.device})
        noise = _noise(self.device.target)
        is_built_in = self.name in fake_device_names()
        return {} if is_built_in and noise == _noise(fake_device(self.name).target) else noise


def _noise(target: Target) -> dict[str, str]:
    return {"noise": digest([_gates(target), list(map(str, target.qubit_properties or ()))])}


def _gates(target: Target) -> list[str]:
    return sorted(
        f"{name}{qubits}{properties}"
        for name, places in target.items()
        for qubits, properties in places.items()
        if qubits is not None
    )
