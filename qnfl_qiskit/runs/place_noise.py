"""The noise that runs met on each place of a chip, fitted to the counts that they keep."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from qnfl_qiskit.backends.packing.chip import HOME
from qnfl_qiskit.circuits.counts import Counts
from qnfl_qiskit.methods.likelihood.model import Likelihood
from qnfl_qiskit.runs.refitting import evidence_of, has_likelihood

_STEPS = 4


class PlaceNoise(NamedTuple):
    """`noise` is the share of the shots that lost their signal or had a bit misread."""

    shots: int
    noise: float


def place_noise(run: Any) -> dict[int, PlaceNoise]:
    """Fit each place's noise as `likelihood` does, with the trained circuit held fixed.

    Networks, mixed states and tomography have no such model, and give none.
    """
    if not has_likelihood(run) or run.counts is None:
        return {}
    readings = run.counts.readings.values()
    if all(each.places is None for reading in readings for each in reading.counts):
        return {}
    evidence, geometry = evidence_of(run), run.data.geometry
    likelihood = Likelihood(evidence, geometry.basis, geometry.cluster_dimensions)
    likelihood.fit_noise(run.unitary @ geometry.basis, _STEPS)
    found: dict[int, PlaceNoise] = {}
    for block in likelihood.blocks:
        width = block.coordinates.shape[2]
        own = zip(evidence.inputs, evidence.counts, strict=True)
        counts = Counts.joined([each for state, each in own if state.shape[1] == width])
        numbers = [HOME] if counts.places is None else np.unique(counts.places)
        shots = np.bincount(block.places, block.shots[:, 0])
        misread = (block.noise[:, 1::2] + block.noise[:, 2::2]) / 2
        noise = 1 - block.noise[:, 0] * np.prod(1 - misread, axis=1)
        found |= {
            int(number): PlaceNoise(int(count), float(share))
            for number, count, share in zip(numbers, shots, noise, strict=True)
        }
    return {number: each for number, each in found.items() if number != HOME}


def pooled(runs: Iterable[dict[int, PlaceNoise]]) -> dict[int, PlaceNoise]:
    """Return each place's mean over the runs that met it, weighed by their shots."""
    met = defaultdict(list)
    for run in runs:
        for number, each in run.items():
            met[number].append(each)
    totals = {number: sum(each.shots for each in own) for number, own in met.items()}
    return {
        number: PlaceNoise(total, sum(each.shots * each.noise for each in met[number]) / total)
        for number, total in sorted(totals.items())
    }
