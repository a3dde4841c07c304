"""The outcomes of a measured circuit, and what is estimated from them."""

from collections import Counter
from collections.abc import Sequence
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

    def table(self, rows: np.ndarray, cells: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
        """Add each entry's count to its row and cell of a table."""
        return np.bincount(rows * shape[1] + cells, self.counts, shape[0] * shape[1]).reshape(shape)

    def between(self, start: int, stop: int) -> "Counts":
        """Return the counts of these settings, numbered from 0."""
        is_kept = (start <= self.settings) & (self.settings < stop)
        return self._replace(settings=self.settings - start)._where(is_kept)

    def dealt(self, count: int) -> list["Counts"]:
        """Deal the settings out in turn to so many circuits."""
        numbered = self._replace(settings=self.settings // count)
        return [numbered._where(self.settings % count == number) for number in range(count)]

    def split(self, share: float, rng: np.random.Generator) -> tuple["Counts", "Counts"]:
        """Return the rest, and a random share of the shots. That never empties a setting."""
        taken = rng.binomial(self.counts, share)
        taken *= (np.bincount(self.settings, taken) < self.totals())[self.settings]
        rest = self._replace(counts=self.counts - taken)
        return rest._where(rest.counts > 0), self._replace(counts=taken)._where(taken > 0)

    def named(self) -> dict[str, int]:
        """Return the counts of all settings together, by bitstring as in Qiskit."""
        total: Counter[str] = Counter()
        for outcome, count in zip(self.outcomes.tolist(), self.counts.tolist(), strict=True):
            total[f"{outcome:0{self.bits}b}"] += count
        return dict(total)

    def _where(self, is_kept: np.ndarray) -> "Counts":
        places = None if self.places is None else self.places[is_kept]
        arrays = (each[is_kept] for each in (self.settings, self.outcomes, self.counts))
        return Counts(*arrays, self.bits, places)  # type: ignore[call-arg]

    @classmethod
    def added(cls, pieces: Sequence["Counts"]) -> "Counts":
        """Add up the entries that agree in setting, place and outcome."""
        settings, outcomes, counts = (np.concatenate([p[i] for p in pieces]) for i in range(3))
        places = np.concatenate([0 * p.settings if p.places is None else p.places for p in pieces])
        order = np.lexsort([outcomes, places, settings])
        is_first = np.arange(len(order)) == 0
        for column in (outcomes[order], places[order], settings[order]):
            is_first[1:] |= column[1:] != column[:-1]
        firsts, has_places = order[is_first], any(p.places is not None for p in pieces)
        return cls(
            settings[firsts].astype(np.int64),
            outcomes[firsts],
            np.add.reduceat(counts[order], np.flatnonzero(is_first)),
            pieces[0].bits,
            places[firsts].astype(np.int64) if has_places else None,
        )

    @classmethod
    def joined(cls, parts: Sequence["Counts"]) -> "Counts":
        """Return one circuit's counts from several jobs, with the settings numbered on."""
        starts = np.cumsum([0, *(part.settings.max() + 1 for part in parts[:-1])])
        places = [0 * part.settings if part.places is None else part.places for part in parts]
        return cls(
            np.concatenate([p.settings + start for p, start in zip(parts, starts, strict=True)]),
            np.concatenate([part.outcomes for part in parts]),
            np.concatenate([part.counts for part in parts]),
            parts[0].bits,
            np.concatenate(places) if any(part.places is not None for part in parts) else None,
        )
