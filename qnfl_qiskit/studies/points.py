"""From a study's grids to the points that can run, and the reasons why others cannot."""

import itertools
from collections.abc import Iterator
from typing import Any, NoReturn

from qnfl_qiskit.backends.runner import Runner, Task
from qnfl_qiskit.circuits.ansatz import default_layers, layered_ansatz
from qnfl_qiskit.data.generators import check_design
from qnfl_qiskit.grid import GRID_KEYS, describe, varying_keys
from qnfl_qiskit.losses.sampled import ShotLoss
from qnfl_qiskit.methods.measured import plan_training
from qnfl_qiskit.studies.definition import Study
from qnfl_qiskit.studies.trials import Point, Trainer, Trial
from qnfl_qiskit.support.display import counted
from qnfl_qiskit.support.errors import InputError, notify
from qnfl_qiskit.training.choices import choose_optimizer, takes_shots
from qnfl_qiskit.training.setup import DEFAULT_TOL, choose_setup

_SHOT_KEYS = ("overlap", "shots", "budget")
_MOST_NAMED = 20


class _AnyDevice(Runner):
    """Lets a paid point's shots be planned without signing in. Its width is checked later."""

    target = None

    def check_size(self, qubits: int, gates: int = 1) -> None:
        pass

    def _run(self, tasks: list[Task], shots: int) -> NoReturn:
        raise AssertionError("planning runs no circuit")


def plan_points(study: Study) -> tuple[dict[Point, int], list[dict[str, Any]]]:
    """Return each point's repetitions, and the impossible points, each with its `reason`."""
    trainer = Trainer(study.seed or 0, study.backends, study.target, study.target_circuit)
    asked: dict[Point, int] = {}
    for point, repetitions in _combinations(study):
        asked[point] = max(repetitions, asked.get(point, 0))
    points: dict[Point, int] = {}
    skipped = []
    for point, repetitions in asked.items():
        try:
            point = _completed(point, trainer)
            points[point] = max(repetitions, points.get(point, 0))
        except InputError as error:
            skipped.append({**point._asdict(), "reason": str(error)})

    keys = varying_keys([point._asdict() for point in asked]) or ["structure", "rank", "samples"]
    lines = [f"  {describe(each, keys)}: {each['reason']}" for each in skipped[:_MOST_NAMED]]
    if not points:
        raise InputError("\n".join([f"{study.name}: no grid point is possible.", *lines]))
    if len(skipped) > _MOST_NAMED:
        lines.append(f"  and {len(skipped) - _MOST_NAMED:,} more, all listed in skipped.csv")
    if skipped:
        notify("\n".join([f"Skipping {counted(len(skipped), 'impossible grid point')}:", *lines]))
    _mention_unused_keys(study)
    return points, skipped


def _combinations(study: Study) -> Iterator[tuple[Point, int]]:
    for grid in study.grids:
        for values in itertools.product(*(grid.values[key] for key in GRID_KEYS)):
            keys: dict[str, Any] = dict(zip(GRID_KEYS, values, strict=True))
            ignored = ("tol",) if takes_shots(study.backends[keys["backend"]]) else _SHOT_KEYS
            keys.update(dict.fromkeys(ignored))
            yield Point(**keys), grid.repetitions


def _completed(point: Point, trainer: Trainer) -> Point:
    """Fill in the defaults, so that spelling one out later names the same point."""
    check_design(point.qubits, **point.design)
    for_device = any(backend.is_device for backend in trainer.backends.values())
    topology = point.topology or ("line" if for_device else "ring")
    spanned = point.rank * (1 if point.structure == "dependent" else point.samples)
    known = min(spanned, 2**point.qubits)
    layers = point.layers or default_layers(point.qubits, known, topology, for_device)
    point = point._replace(topology=topology, layers=layers)

    backend = trainer.backends[point.backend]
    ansatz = layered_ansatz(point.qubits, layers, topology)
    optimizer = choose_optimizer(point.optimizer, backend, ansatz)
    if not takes_shots(backend):
        return point._replace(
            optimizer=optimizer, tol=DEFAULT_TOL if point.tol is None else point.tol
        )

    setup = choose_setup(trainer.data_of(Trial(point, 0)), None, backend, **point.choices)
    with _AnyDevice(is_noisy=True) if backend.kind == "hardware" else backend.open(0) as runner:
        loss = ShotLoss(setup.data, ansatz, runner, setup.overlap)
        plan_training(loss, setup.optimizer, setup.shot_options)
    return point._replace(optimizer=setup.optimizer, overlap=setup.overlap)


def _mention_unused_keys(study: Study) -> None:
    on_shots = [takes_shots(backend) for backend in study.backends.values()]
    unused = _SHOT_KEYS if not any(on_shots) else ("tol",) if all(on_shots) else ()
    given = [key for key in unused if any(grid.values[key] != [None] for grid in study.grids)]
    if given:
        notify(f"{' and '.join(given)} will be ignored: no backend of this study has a use for it.")
