"""The type of all backends, and the two that compute the loss without shots."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, TypeVar

from qnfl_qiskit.backends.requests import Circuits
from qnfl_qiskit.backends.session import Session
from qnfl_qiskit.backends.work import Work
from qnfl_qiskit.storage.identity import Identity
from qnfl_qiskit.support.errors import InputError

if TYPE_CHECKING:
    from qnfl_qiskit.backends.runner import Runner

Loss_co = TypeVar("Loss_co", covariant=True)


class Problem(Protocol[Loss_co]):
    """Data and a model, whose loss there are three ways to obtain. The backend picks one."""

    def exact(self) -> Loss_co: ...

    def on_statevectors(self, aer_options: Mapping[str, Any]) -> Loss_co: ...

    def sampled(self, is_noisy: bool, options: Mapping[str, Any]) -> Loss_co: ...


@dataclass(frozen=True)
class Backend(ABC):
    """Where a loss is obtained. Nothing is contacted before `open`."""

    name: str

    kind: ClassVar[str]
    """What `qnfl backends` calls it."""
    takes_shots: ClassVar[bool] = False
    is_paid: ClassVar[bool] = False
    has_amplitudes: ClassVar[bool] = False
    """Whether a method may read the states themselves, and not only their overlaps."""

    @property
    def is_device(self) -> bool:
        """Whether only some pairs of qubits are coupled, which calls for a device's ansatz."""
        return False

    @property
    def is_noisy(self) -> bool:
        return self.is_device

    @property
    def identity(self) -> Identity:
        return Identity({"backend": {"name": self.name, **self._settings()}})

    @abstractmethod
    def describe(self, online: bool = False) -> str: ...

    @abstractmethod
    def loss(self, problem: Problem[Loss_co], options: Mapping[str, Any]) -> Loss_co: ...

    def check(self, circuits: Circuits | None) -> None:  # noqa: B027
        """Refuse circuits that are too large, as far as that is known without a network."""

    def check_folder(self, folder: Path) -> None:  # noqa: B027
        """Refuse a folder in which something that the work has used has been changed."""

    def open(self, work: Work) -> Session:
        return Session()

    def open_to_compile(self) -> Runner:
        """Return a runner without a folder, which gives the device's gates and pays for nothing."""
        raise InputError(
            f"The backend {self.name!r} takes no shots. "
            "Use aer_shots, a fake device such as fake_fez, or ibm."
        )

    def _settings(self) -> Mapping[str, Any]:
        """All but the name that can change a result."""
        return {}


class Exact(Backend):
    kind = "exact"
    has_amplitudes = True

    def describe(self, online: bool = False) -> str:
        return "the exact loss, fastest"

    def loss(self, problem: Problem[Loss_co], options: Mapping[str, Any]) -> Loss_co:
        return problem.exact()


@dataclass(frozen=True)
class AerStatevector(Backend):
    aer_options: Mapping[str, Any]

    kind = "statevector"

    def describe(self, online: bool = False) -> str:
        return f"the exact loss, from Aer's statevector{listed(self.aer_options)}"

    def loss(self, problem: Problem[Loss_co], options: Mapping[str, Any]) -> Loss_co:
        return problem.on_statevectors(self.aer_options)

    def _settings(self) -> Mapping[str, Any]:
        return self.aer_options


class Sampling(Backend):
    """A backend that measures the loss by shots."""

    takes_shots = True

    @property
    def is_device(self) -> bool:
        return True

    def loss(self, problem: Problem[Loss_co], options: Mapping[str, Any]) -> Loss_co:
        return problem.sampled(self.is_noisy, options)

    @abstractmethod
    def open(self, work: Work) -> Runner: ...

    def open_to_compile(self) -> Runner:
        return self.open(Work())


def listed(options: Mapping[str, Any]) -> str:
    return f" ({', '.join(f'{k}={v}' for k, v in options.items())})" if options else ""
