"""From a study's grids to the points that can run, and the reasons why others cannot."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, partial
from typing import Any

import numpy as np

from qnfl_qiskit.circuits.tomography import TOMOGRAPHY
from qnfl_qiskit.data.generators import check_design, known_dimension
from qnfl_qiskit.data.training_set import mention_other_target
from qnfl_qiskit.grid import describe, grid_options, varying_keys
from qnfl_qiskit.options import design_of
from qnfl_qiskit.studies.definition import Study
from qnfl_qiskit.studies.trials import Experiment, GridPoint, Trial
from qnfl_qiskit.support.display import counted
from qnfl_qiskit.support.errors import InputError, notify
from qnfl_qiskit.widths import check_widths

_MOST_NAMED = 20
_SHAPE = ("layers", "topology", "initial_circuit")
# A point that has one of these keys has no use for those others, for this reason.
_OVERRIDES = {
    "ansatz": (_SHAPE, "it shapes the built-in ansatz, and not your own"),
    "widths": ((*_SHAPE, "ansatz", "restarts"), "a dissipative network has its widths instead"),
}


def plan_points(study: Study) -> tuple[dict[GridPoint, int], list[dict[str, Any]]]:
    """Return each point's repetitions, and the impossible points, each with its `reason`."""
    experiment = Experiment(study.seed or 0, study.backends, study.sources)
    asked = _merged(_combinations(study))
    possible, skipped = [], []
    for point, repetitions in asked.items():
        try:
            possible.append((_completed(point, experiment), repetitions))
        except InputError as error:
            skipped.append({**point, "reason": str(error)})

    keys = varying_keys(list(asked)) or ["structure", "rank", "samples"]
    lines = [
        f"  {describe(each, keys) or 'all'}: {each['reason']}" for each in skipped[:_MOST_NAMED]
    ]
    if not possible:
        raise InputError("\n".join([f"{study.name}: no grid point is possible.", *lines]))
    if len(skipped) > _MOST_NAMED:
        lines.append(f"  and {len(skipped) - _MOST_NAMED:,} more, all listed in skipped.csv")
    if skipped:
        notify("\n".join([f"Skipping {counted(len(skipped), 'impossible grid point')}:", *lines]))
    _mention_unused_keys(study)
    _mention_other_targets((point for point, _ in possible), experiment)
    return _merged(possible), skipped


def as_stored(
    points: Mapping[GridPoint, int], stored: list[GridPoint], experiment: Experiment
) -> dict[GridPoint, int]:
    """Spell each point as the store or an earlier one does, if only spelled-out defaults differ."""

    def meaning(point: GridPoint) -> GridPoint:
        defaults = {key: option.default for key, option in grid_options().items()}
        defaults |= experiment.learner_of(point).defaults()
        return GridPoint({k: None if v == defaults[k] else v for k, v in point.items()})

    known = {meaning(point): point for point in stored if point["backend"] in experiment.backends}
    exact = set(stored)
    return _merged(
        (point if point in exact else known.setdefault(meaning(point), point), repetitions)
        for point, repetitions in points.items()
    )


def _merged(points: Iterable[tuple[GridPoint, int]]) -> dict[GridPoint, int]:
    merged: dict[GridPoint, int] = {}
    for point, repetitions in points:
        merged[point] = max(repetitions, merged.get(point, 0))
    return merged


def _combinations(study: Study) -> Iterator[tuple[GridPoint, int]]:
    options = grid_options()
    for grid in study.grids:
        for values in itertools.product(*grid.values.values()):
            point = dict(zip(grid.values, values, strict=True))
            takes_shots = study.backends[point["backend"]].takes_shots
            ignored = [key for key in point if not options[key].applies(takes_shots)]
            for key, (unused, _) in _OVERRIDES.items():
                ignored += unused * (point[key] is not None)
            is_default = all(point[key] is None for key in ("optimizer", "overlap", "widths"))
            if takes_shots and is_default and any(grid.values["noise"]):
                point["optimizer"] = TOMOGRAPHY  # also without noise, so that the points compare
            if point["entropy"] is not None and point["amplitudes"] in (None, "random"):
                ignored.append("amplitudes")
            for key, option in options.items():
                if point[key] is None and (option.group != "data" or point["data"] is None):
                    point[key] = option.default
            yield GridPoint(point | dict.fromkeys(ignored)), grid.repetitions


def _completed(asked: GridPoint, experiment: Experiment) -> GridPoint:
    """Fill in the defaults, so that spelling one out later names the same point."""
    point, sources = GridPoint(asked), experiment.sources_of(asked)
    for key, source in sources.items():
        point["qubits"] = point["qubits"] or source.qubits
        if source.qubits not in (None, point["qubits"]):
            remedy = " Leave the key 'qubits' out." * (asked["qubits"] is not None)
            raise InputError(
                f"the {key} acts on {source.qubits} qubits, and not on {point['qubits']}.{remedy}"
            )
    if point["widths"] is not None and point["qubits"] is None:
        point["qubits"] = check_widths(point["widths"])[0]
    if point["qubits"] is None:
        raise InputError("the key 'qubits' is missing. Give it, or a target.")
    if point["noise"] == 1:
        raise InputError("the outputs are pure noise, so such pairs teach nothing. Use less noise.")
    design, known = design_of(point), None
    data = cache(partial(experiment.data_of, Trial(point, 0)))
    if "data" not in sources:
        check_design(point["qubits"], **design)
        if not any(each.target and np.ndim(each.target[0]) == 3 for each in sources.values()):
            known = known_dimension(point["qubits"], **design)
    elif strays := [key for key, value in design.items() if value is not None and key != "samples"]:
        raise InputError(
            f"{strays[0]} describes generated data. Leave it out where data are given."
        )
    else:
        point["samples"] = len(data())
    for_device = any(each.is_device for each in experiment.backends.values())
    return GridPoint(point | experiment.learner_of(point).choices(data, known, for_device))


def _mention_unused_keys(study: Study) -> None:
    given = [
        key
        for key, option in grid_options().items()
        if not any(option.applies(backend.takes_shots) for backend in study.backends.values())
        and any(grid.values[key] != [None] for grid in study.grids)
    ]
    if given:
        notify(f"{' and '.join(given)} will be ignored: no backend of this study has a use for it.")
    for overriding, (unused, reason) in _OVERRIDES.items():
        for key in unused:
            grids = [grid for grid in study.grids if grid.values[key] != [None]]
            if grids and not any(None in grid.values[overriding] for grid in grids):
                notify(f"{key} will be ignored: {reason}.")


def _mention_other_targets(points: Iterable[GridPoint], experiment: Experiment) -> None:
    for point in {(point["data"], point["target"]): point for point in points}.values():
        sources = experiment.sources_of(point)
        own, known = sources.get("data"), sources.get("target")
        if own and own.pairs and known and known.target:
            matrix, circuit = known.target
            pairs = own.pairs.with_target(circuit if matrix is None else matrix)
            mention_other_target(pairs, f"The target {known.name}", own.name)
