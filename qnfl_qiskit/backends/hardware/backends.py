"""The backends whose shots are paid for."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qnfl_qiskit.backends.backend import Sampling
from qnfl_qiskit.backends.work import Wallet, Work
from qnfl_qiskit.support.errors import RunError

if TYPE_CHECKING:
    from qiskit.providers import BackendV2

    from qnfl_qiskit.backends.entries import IbmEntry
    from qnfl_qiskit.backends.hardware.lab import Lab
    from qnfl_qiskit.backends.hardware.provider import Provider
    from qnfl_qiskit.backends.hardware.runner import HardwareRunner

DEFAULT_MAX_QPU_SECONDS = 60.0


class Hardware(Sampling):
    kind = "hardware"
    is_paid = True

    @property
    def max_qpu_seconds(self) -> float:
        """The cap where the run sets none."""
        return math.inf

    @abstractmethod
    def provider(self, folder: Path | None = None) -> Provider:
        """`folder` is that of the work whose jobs it will be given."""

    def on_device(self, name: str | None) -> Hardware:
        """Return the backend with its choice of device made, if it had one to make."""
        return self

    def open(self, work: Work) -> HardwareRunner:
        from qnfl_qiskit.backends.hardware.ledger import Ledger
        from qnfl_qiskit.backends.hardware.runner import HardwareRunner

        wallet = work.wallet
        if not isinstance(wallet, Ledger):  # the trials of a study share one
            wallet = Ledger(wallet, self.max_qpu_seconds, work.folder)
        return HardwareRunner(self.provider(work.folder), work, wallet)


@dataclass(frozen=True)
class Ibm(Hardware):
    """`given` is the user's own backend object, which has signed in already."""

    entry: IbmEntry
    given: BackendV2 | None = None

    @property
    def max_qpu_seconds(self) -> float:
        return self.entry.max_qpu_seconds or DEFAULT_MAX_QPU_SECONDS

    def provider(self, folder: Path | None = None) -> Provider:
        from qnfl_qiskit.backends.hardware.ibm.provider import IbmProvider

        return IbmProvider(self.entry, self.given)

    def on_device(self, name: str | None) -> Hardware:
        chosen = self.entry.model_copy(update={"device": self.entry.device or name})
        return replace(self, entry=chosen)

    def describe(self, online: bool = False) -> str:
        device = self.entry.device or "the least busy device"
        if online:
            from qnfl_qiskit.backends.hardware.provider import PassingFault

            try:
                found = self.provider().connect(None)
            except PassingFault as fault:
                raise RunError(f"{fault}. Try again later.") from None
            device = f"{found.name} on the instance {found.instance}, plan {found.plan}"
        return f"real hardware: {device}; at most {self.max_qpu_seconds:g} s a run"

    def _settings(self) -> Mapping[str, Any]:
        free_to_change = {"max_qpu_seconds", "mode", "account", "instance"}
        return self.entry.model_dump(exclude=free_to_change, exclude_defaults=True)


@dataclass(frozen=True)
class OtherDevice(Hardware):
    """A `BackendV2` of an unknown class, which may be anyone's paid device."""

    given: BackendV2

    def provider(self, folder: Path | None = None) -> Provider:
        from qnfl_qiskit.backends.hardware.other_provider import OtherProvider

        return OtherProvider(self.given)

    def describe(self, online: bool = False) -> str:
        return f"real hardware: your {type(self.given).__name__} object"


class Files(Hardware):
    """Circuits that the user runs somewhere else."""

    kind = "files"

    def provider(self, folder: Path | None = None) -> Lab:
        from qnfl_qiskit.backends.hardware.lab import Lab

        return Lab(self.name, folder)

    def check_folder(self, folder: Path) -> None:
        self.provider(folder).check_unchanged()

    def open(self, work: Work) -> HardwareRunner:
        if type(work.wallet) is Wallet:  # writing files spends nothing, so nobody is asked
            work = replace(work, wallet=replace(work.wallet, confirm=lambda _: True))
        return super().open(work)

    def describe(self, online: bool = False) -> str:
        return "circuits written to files, for any lab to run"
