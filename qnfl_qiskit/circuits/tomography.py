"""State tomography: each qubit is read along X, Y or Z, in all combinations.

Each combination runs twice, the second time with all axes reversed. A readout that favours 0 then
only shrinks the estimate towards white noise.
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import product

import numpy as np

from qnfl_qiskit.circuits.counts import Counts
from qnfl_qiskit.circuits.randomized import turns

TOMOGRAPHY = "tomography"

_AXES = np.array([[np.pi / 2, 0], [np.pi / 2, np.pi / 2], [0, 0]])
_BRAS = turns(_AXES)[:, 0].reshape(6, 2)
# What one reading adds to the estimate of a qubit's state, whose mean is then that state.
_DUALS = _BRAS.conj()[:, :, None] * _BRAS[:, None, :] - np.eye(2) / 3


def axis_settings(qubits: int) -> np.ndarray:
    """Return the rows of angles for `measured_in_bases`."""
    settings = np.array([_AXES[list(axes[::-1])] for axes in product(range(3), repeat=qubits)])
    return np.concatenate([settings, settings + np.array([np.pi, 0])]).reshape(-1, 2 * qubits)


class Tomogram:
    """Counts of several states, `[state, axes, outcome]`."""

    def __init__(self, counts: np.ndarray) -> None:
        self._counts, self._shots = counts, counts.sum(axis=2, keepdims=True)

    @classmethod
    def of(cls, samples: Sequence[Counts]) -> "Tomogram":
        """Each sample's counts run through `axis_settings`, once or several times."""
        shape = 2 * 3 ** samples[0].bits, 2 ** samples[0].bits
        tables = [
            each.table(each.settings % shape[0], each.outcomes.astype(int), shape)
            for each in samples
        ]
        plain, reversed_ = np.split(np.array(tables), 2, axis=1)
        return cls(plain + reversed_[:, :, ::-1])

    @cached_property
    def states(self) -> np.ndarray:
        """Estimates without bias. They are Hermitian and of trace 1, but need not be positive."""
        return _inverted(self._counts / self._shots)

    def redrawn(self, rng: np.random.Generator) -> np.ndarray:
        """Return the estimates with as much shot noise again."""
        # Two more shots of white noise keep few counts from claiming certainty.
        probabilities = (self._counts + 2 / self._counts.shape[2]) / (self._shots + 2)
        counts = rng.multinomial(self._shots[..., 0].astype(int), probabilities)
        return self.states + _inverted(counts / self._shots - probabilities)


def _inverted(frequencies: np.ndarray) -> np.ndarray:
    count, _, size = frequencies.shape
    qubits = size.bit_length() - 1
    by_qubit = np.arange(1, 1 + 2 * qubits).reshape(2, -1).T.ravel()
    tensor = frequencies.reshape(count, *[3] * qubits, *[2] * qubits).transpose(0, *by_qubit)
    tensor = tensor.reshape(count, *[6] * qubits)
    for _ in range(qubits):
        tensor = np.tensordot(tensor, _DUALS, (1, 0))
    rows_first = np.arange(1, 1 + 2 * qubits).reshape(-1, 2).T.ravel()
    return tensor.transpose(0, *rows_first).reshape(count, size, size)
