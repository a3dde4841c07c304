"""The noise of each place, as a study's trials in shared jobs measured it."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from qnfl_qiskit.backends.packing.chip import ChipMap
from qnfl_qiskit.runs.place_noise import PlaceNoise, place_noise, pooled
from qnfl_qiskit.studies.trials import PAID_TRIALS, Experiment, Trial
from qnfl_qiskit.support.files import write_json

_NOISE = "place-noise.json"


@dataclass(frozen=True, eq=False, kw_only=True)
class NotingPlaces(Experiment):
    """Keeps each trial's figures in its folder, which is far quicker than loading it again."""

    chip_folder: Path

    def train(self, trial: Trial, *arguments: Any, **options: Any) -> Any:
        result = super().train(trial, *arguments, **options)
        if result.folder is not None and (noise := place_noise(result)):
            write_json(result.folder / _NOISE, {"chip": self.chip_folder.name, "places": noise})
        return result


def measured_chips(study: Path) -> Iterator[tuple[ChipMap, dict[int, PlaceNoise]]]:
    """Yield each backend's places, with their noise over all finished trials."""
    by_chip = defaultdict(list)
    for file in sorted(study.glob(f"{PAID_TRIALS}/*/{_NOISE}")):
        noted = json.loads(file.read_bytes())
        by_chip[noted["chip"]].append({int(k): PlaceNoise(*v) for k, v in noted["places"].items()})
    for name, trials in sorted(by_chip.items()):
        if chip := ChipMap.read(study / PAID_TRIALS / name):
            yield chip, pooled(trials)
