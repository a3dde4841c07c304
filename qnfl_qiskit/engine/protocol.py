"""What an engine does, on whichever processor."""

from typing import Protocol

import numpy as np


class Sweep(Protocol):
    """The circuit V at one setting of its parameters, applied to the engine's columns B."""

    output: np.ndarray

    def vjp(self, cotangent: np.ndarray) -> np.ndarray:
        """Return the gradient of Re Tr(cotangent^H V B) in the parameters."""

    def jacobian(self) -> np.ndarray:
        """Return the derivatives of V B, indexed [parameter, column, row]."""


class Engine(Protocol):
    """A circuit on fixed columns. It serves one caller at a time."""

    def apply(self, parameters: np.ndarray) -> Sweep: ...
