"""From a study's grids to the points that can run, and the reasons why others cannot."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from qnfl_qiskit.backends.backend import Backend
from qnfl_qiskit.circuits.choice import choose_ansatz
from qnfl_qiskit.circuits.tomography import TOMOGRAPHY
from qnfl_qiskit.data.generators import check_design, known_dimension
from qnfl_qiskit.data.training_set import TrainingSet, mention_other_target
from qnfl_qiskit.grid import describe, grid_options, varying_keys
from qnfl_qiskit.losses.choice import problem_type
from qnfl_qiskit.losses.problem import CircuitProblem
from qnfl_qiskit.methods.registry import choose_method, choose_overlap, method_defaults
from qnfl_qiskit.options import DEFAULT_TOL, design_of
from qnfl_qiskit.studies.definition import Study
from qnfl_qiskit.studies.networks import IGNORED_KEYS, network_defaults, network_setup
from qnfl_qiskit.studies.trials import Experiment, GridPoint, Trial
from qnfl_qiskit.support.display import counted
from qnfl_qiskit.support.errors import InputError, notify
from qnfl_qiskit.widths import check_widths

_MOST_NAMED = 20


class _FirstProblem(CircuitProblem):
    """That of a point's first trial. Drawing its data takes time, and few methods look at them."""

    def __init__(self, point: GridPoint, experiment: Experiment) -> None:
        self._trial, self._experiment = Trial(point, 0), experiment

    @cached_property
    def data(self) -> TrainingSet:  # type: ignore[override]
        return self._experiment.data_of(self._trial)

    def sampled(self, is_noisy: bool, options: Mapping[str, Any]) -> Any:
        return problem_type(self.data)(self.data, self.ansatz).sampled(is_noisy, options)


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
    points: Mapping[GridPoint, int], stored: list[GridPoint], backends: Mapping[str, Backend]
) -> dict[GridPoint, int]:
    """Spell each point as the store or an earlier one does, if only spelled-out defaults differ."""

    def meaning(point: GridPoint) -> GridPoint:
        defaults = {key: option.default for key, option in grid_options().items()}
        of_method = method_defaults if point["widths"] is None else network_defaults
        defaults |= of_method(point, backends[point["backend"]])
        return GridPoint({k: None if v == defaults[k] else v for k, v in point.items()})

    known = {meaning(point): point for point in stored if point["backend"] in backends}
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
            ignored += ["layers", "topology", "initial_circuit"] * (point["ansatz"] is not None)
            ignored += IGNORED_KEYS * (point["widths"] is not None)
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
    backend, design = experiment.backends[point["backend"]], design_of(point)
    problem = _FirstProblem(point, experiment)
    if "data" not in sources:
        check_design(point["qubits"], **design)
        known = known_dimension(point["qubits"], **design)
    elif strays := [key for key, value in design.items() if value is not None and key != "samples"]:
        raise InputError(
            f"{strays[0]} describes generated data. Leave it out where data are given."
        )
    else:
        point["samples"], known = len(problem.data), None
    if point["widths"] is not None:
        return _completed_network(point, problem.data, backend)
    if known is None or any(
        each.target and np.ndim(each.target[0]) == 3 for each in sources.values()
    ):
        known = problem.data.known_dimension
    for_device = any(each.is_device for each in experiment.backends.values())
    shape = point | experiment.circuits_of(point)
    choice = choose_ansatz(point["qubits"], known, shape, for_device)
    problem.ansatz, point["layers"], point["topology"], problem.wall = choice
    if problem.ansatz.num_parameters == 0:
        raise InputError("The ansatz has no parameters to train. Give it unbound ones.")
    point["overlap"] = choose_overlap(problem, backend, point, to_train=True)
    method = choose_method(problem, backend, point)
    if backend.takes_shots:
        loss = backend.loss(problem, point)
        backend.check(loss.circuits)
        method.plan(loss)
    elif point["tol"] is None:
        point["tol"] = DEFAULT_TOL
    point["optimizer"] = method.name
    return point


def _completed_network(point: GridPoint, data: TrainingSet, backend: Backend) -> GridPoint:
    setup = network_setup(data, point, backend)
    if backend.takes_shots:
        backend.check(setup.method.plan(setup.loss).circuits)  # type: ignore[union-attr]
        point["overlap"] = setup.options["overlap"]
    else:
        point["tol"] = setup.options["tol"]
    point["optimizer"] = setup.method.name
    return point


def _mention_unused_keys(study: Study) -> None:
    given = [
        key
        for key, option in grid_options().items()
        if not any(option.applies(backend.takes_shots) for backend in study.backends.values())
        and any(grid.values[key] != [None] for grid in study.grids)
    ]
    if given:
        notify(f"{' and '.join(given)} will be ignored: no backend of this study has a use for it.")
    for key in ("layers", "topology", "initial_circuit"):
        shaped = [grid for grid in study.grids if grid.values[key] != [None]]
        if shaped and not any(None in grid.values["ansatz"] for grid in shaped):
            notify(f"{key} will be ignored: it shapes the built-in ansatz, and not your own.")
    for key in IGNORED_KEYS:
        shaped = [grid for grid in study.grids if grid.values[key] != [None]]
        if shaped and not any(None in grid.values["widths"] for grid in shaped):
            notify(f"{key} will be ignored: a dissipative network has its widths instead.")


def _mention_other_targets(points: Iterable[GridPoint], experiment: Experiment) -> None:
    for point in {(point["data"], point["target"]): point for point in points}.values():
        sources = experiment.sources_of(point)
        own, known = sources.get("data"), sources.get("target")
        if own and own.pairs and known and known.target:
            matrix, circuit = known.target
            pairs = own.pairs.with_target(circuit if matrix is None else matrix)
            mention_other_target(pairs, f"The target {known.name}", own.name)
