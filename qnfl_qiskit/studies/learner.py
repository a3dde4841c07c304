"""What a grid point trains, which is a circuit or a dissipative network."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from qnfl_qiskit.backends.backend import Backend
from qnfl_qiskit.data.training_set import TrainingSet
from qnfl_qiskit.training.driver import Setup


@dataclass(frozen=True)
class Learner(ABC):
    """`keys` are the point's, with the user's circuits and the backend in place of their names."""

    keys: Mapping[str, Any]

    @property
    def backend(self) -> Backend:
        return self.keys["backend"]

    @abstractmethod
    def defaults(self) -> Mapping[str, Any]:
        """Return the values that the optimizer takes for keys that are left out."""

    @abstractmethod
    def choices(
        self, data: Callable[[], TrainingSet], known_dimension: int | None, for_device: bool
    ) -> dict[str, Any]:
        """Return the keys that training would fill in, or raise `InputError` if it cannot run.

        Drawing `data` takes time, so their `known_dimension` is given where the keys tell it.
        """

    @abstractmethod
    def setup(self, data: TrainingSet, held_out: Callable[[], TrainingSet | None]) -> Setup: ...

    @abstractmethod
    def measures(self, result: Any, with_gradient: bool) -> dict[str, Any]:
        """Return those of a trial's measures that depend on what was trained."""
