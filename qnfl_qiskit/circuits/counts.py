"""The outcomes of a measured circuit, and what is estimated from them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np


@dataclass(frozen=True)
class Estimate:
    """A measured value and its standard error. Shot noise can take the value outside [0, 1]."""

    value: float
    stderr: float


class Counts(NamedTuple):
    """At angle setting `settings[i]`, a circuit read `outcomes[i]` in `counts[i]` shots.

    An outcome has `bits` bits, of which bit j is classical bit j. Where a circuit ran on several
    sets of a device's qubits, `places[i]` numbers the set, and outcomes may then repeat.
    """

    settings: np.ndarray
    outcomes: np.ndarray
    counts: np.ndarray
    bits: int
    places: np.ndarray | None = None

    @classmethod
    def of(cls, shots: np.ndarray, bits: int) -> "Counts":
        """Count single shots, (settings, shots). Those that a device left out are masked."""
        ordered = np.sort(shots, axis=1)  # masked ones last
        outcomes, is_unread = np.asarray(ordered).ravel(), np.ma.getmaskarray(ordered).ravel()
        is_edge = np.ones(shots.size + 1, bool)
        is_edge[1:-1] = (outcomes[1:] != outcomes[:-1]) | is_unread[1:]
        is_edge[:: shots.shape[1]] = True
        edges = is_edge.nonzero()[0]
        is_read = ~is_unread[edges[:-1]]
        firsts, counts = edges[:-1][is_read], (edges[1:] - edges[:-1])[is_read]
        return cls(firsts // shots.shape[1], outcomes[firsts].astype(np.uint64), counts, bits)

    def totals(self, scores: np.ndarray | float = 1.0) -> np.ndarray:
        """Sum a score for each outcome over each setting's shots; by default, count those."""
        return np.bincount(self.settings, scores * self.counts)


class Evidence(NamedTuple):
    """Distinct outcomes, and how often each was read.

    Given the unknown v, an outcome is `1 + visibility * (offset + slope * |row @ v|^2)` times as
    likely as on a device that returns pure noise.
    """

    rows: np.ndarray
    offsets: np.ndarray
    slopes: np.ndarray
    counts: np.ndarray
