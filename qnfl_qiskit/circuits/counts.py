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

    An outcome has `bits` bits, of which bit j is classical bit j.
    """

    settings: np.ndarray
    outcomes: np.ndarray
    counts: np.ndarray
    bits: int

    @classmethod
    def of(cls, shots: np.ndarray, bits: int) -> "Counts":
        """Count single shots, (settings, shots). Those that a device left out are masked."""
        ordered = np.sort(shots, axis=1)
        was_read = ~np.ma.getmaskarray(ordered)
        is_new = was_read.copy()
        is_new[:, 1:] &= np.asarray(ordered)[:, 1:] != np.asarray(ordered)[:, :-1]
        settings, places = np.nonzero(is_new)
        totals = was_read.sum(axis=1)
        counts = np.diff((totals.cumsum() - totals)[settings] + places, append=totals.sum())
        return cls(settings, np.asarray(ordered)[is_new].astype(np.uint64), counts, bits)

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
