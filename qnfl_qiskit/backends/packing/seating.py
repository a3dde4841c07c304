"""From the demands that wait to the jobs that meet them, and which outcomes are whose."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from qiskit import QuantumCircuit

from qnfl_qiskit.backends.jobs import Size, fill_jobs
from qnfl_qiskit.backends.packing.chip import HOME, Chip, Tiling
from qnfl_qiskit.backends.packing.demand import Demand
from qnfl_qiskit.backends.packing.schedule import Group, Need, schedule
from qnfl_qiskit.backends.runner import Task
from qnfl_qiskit.backends.timing import SECONDS_PER_JOB
from qnfl_qiskit.backends.twirling import Twirling
from qnfl_qiskit.compiling.footprint import side_by_side
from qnfl_qiskit.storage.identity import digest, fingerprint

SEAT_TABLE = np.dtype([(name, np.int32) for name in ("demand", "task", "place", "row", "kept")])

PlacesOf = Callable[[Tiling, QuantumCircuit], list[int]]


class Seat(NamedTuple):
    """One circuit on one place: the task's row at each row of the job, and the shots to keep."""

    demand: Demand
    task: int
    place: int
    rows: np.ndarray
    kept: np.ndarray

    @property
    def circuit(self) -> QuantumCircuit:
        return self.demand.tasks[self.task][0]

    @property
    def angles(self) -> np.ndarray:
        return self.demand.tasks[self.task][1][self.rows]


Layer = list[Seat]
"""Seats that run at once, as one circuit of a job."""


class Terms(NamedTuple):
    """What a device's jobs must keep to, and what they cost."""

    twirling: Twirling
    max_rows: int | None
    repetition_delay: float


@dataclass(frozen=True, eq=False)
class SharedJob:
    """Its outcomes come in a line for each row of each seat, in order."""

    layers: list[Layer]
    shots: int
    chip: Chip
    repetition_delay: float

    @property
    def seats(self) -> list[Seat]:
        return [seat for layer in self.layers for seat in layer]

    @property
    def rows(self) -> int:
        return sum(len(layer[0].rows) for layer in self.layers)

    @cached_property
    def demands(self) -> dict[Demand, int]:
        return {each: n for n, each in enumerate(dict.fromkeys(s.demand for s in self.seats))}

    @cached_property
    def seconds(self) -> float:
        return SECONDS_PER_JOB + sum(map(self._seconds_of, self.layers))

    @cached_property
    def shares(self) -> np.ndarray:
        """Each demand's part of the job's time."""
        seconds = np.zeros(len(self.demands))
        for layer in self.layers:
            owners = [self.demands[seat.demand] for seat in layer]
            np.add.at(seconds, owners, self._seconds_of(layer) / len(layer))
        return seconds / seconds.sum()

    @cached_property
    def table(self) -> np.ndarray:
        """Whose each line of the outcomes is."""
        parts = []
        for seat in self.seats:
            parts.append(part := np.empty(len(seat.rows), SEAT_TABLE))
            for name, value in zip(SEAT_TABLE.names or (), seat, strict=True):
                part[name] = self.demands[seat.demand] if name == "demand" else value
        return np.concatenate(parts)

    @cached_property
    def tasks(self) -> list[Task]:
        """What goes to the device."""
        return [
            (self._circuit_of(layer), np.hstack([seat.angles for seat in layer]))
            for layer in self.layers
        ]

    @cached_property
    def description(self) -> tuple[dict[str, Any], np.ndarray]:
        """The demands' keys stand for their circuits and angles."""
        seats = [[each.key for each in self.demands], fingerprint(self.table.view(np.int32))]
        rows = [[len(layer[0].rows), len(layer)] for layer in self.layers]
        return {"shots": self.shots, "rows": rows, "seats": digest(seats)}, np.empty(0)

    def _circuit_of(self, layer: Layer) -> QuantumCircuit:
        if layer[0].place == HOME:
            return layer[0].circuit
        placed = [(seat.circuit, self.chip.moves(seat.circuit, seat.place)) for seat in layer]
        return side_by_side(placed, self.chip.target.num_qubits)

    def _seconds_of(self, layer: Layer) -> float:
        duration = max(self.chip.cost(seat.circuit).duration for seat in layer)
        return len(layer[0].rows) * self.shots * (self.repetition_delay + duration)


class _Turn(NamedTuple):
    """Rows of one task that lack the same number of shots. Only a resume leaves unequal ones."""

    task: int
    rows: np.ndarray
    need: Need


class _Lane(NamedTuple):
    demand: Demand
    turns: list[_Turn]


def _turns(demand: Demand, task: int) -> Iterator[_Turn]:
    missing = demand.missing[task]
    for shots in np.unique(missing[missing > 0]).tolist():
        rows = np.flatnonzero(missing == shots)
        yield _Turn(task, rows, Need(len(rows), shots, demand.compares_rows or len(rows) == 1))


def seat(
    demands: Sequence[Demand], chip: Chip, terms: Terms, places_of: PlacesOf | None
) -> list[SharedJob]:
    """Return the jobs for all that is missing. Without `places_of`, circuits run one at a time."""
    by_tiling: dict[Tiling | None, dict[tuple[Demand, int], _Lane]] = defaultdict(dict)
    places: dict[Tiling | None, list[int]] = {None: [HOME]}
    for demand in demands:
        for task, (circuit, _) in enumerate(demand.tasks):
            if demand.missing[task].any():
                tiling = chip.tiling(circuit) if places_of else None
                if tiling is not None and places_of and tiling not in places:
                    places[tiling] = places_of(tiling, circuit) or [HOME]
                key = demand, demand.lanes[task]
                by_tiling[tiling].setdefault(key, _Lane(demand, [])).turns.extend(
                    _turns(demand, task)
                )
    work = [(places[tiling], list(lanes.values())) for tiling, lanes in by_tiling.items()]
    needs = tuple(
        (len(numbers), tuple(tuple(turn.need for turn in lane.turns) for lane in lanes))
        for numbers, lanes in work
    )
    shots, groups = schedule(needs, terms.twirling)
    # Not by the angles: the steps of one descent should meet the same places.
    rng = np.random.default_rng(int(digest([each.owner for each in demands]), 16))
    met: Counter = Counter()
    blocks = [
        list(_layers(group, lanes, _rotated(group, lanes, numbers, met, rng), shots))
        for (numbers, lanes), each in zip(work, groups, strict=True)
        for group in each
    ]
    layers = [layer for block in blocks for layer in block]
    sizes = [[_size(layer, chip) for layer in block] for block in blocks]
    return [
        SharedJob([_cut(layers[n], rows) for n, rows in job], shots, chip, terms.repetition_delay)
        for job in fill_jobs(sizes, shots, terms.max_rows, terms.twirling.twirls(shots))
    ]


def _rotated(
    group: Group, lanes: list[_Lane], places: list[int], met: Counter, rng: np.random.Generator
) -> dict[int, list[int]]:
    """Give the lanes the places that their grid points have met least, or else draw lots."""
    if len(places) == 1:
        return dict.fromkeys(group.copies, places)
    from scipy.optimize import linear_sum_assignment

    takers = [number for number, copies in group.copies.items() for _ in range(copies)]
    points, best = [lanes[number].demand.point for number in takers], places[: len(takers)]
    visits = np.array([[met[point, place] for place in best] for point in points])
    _, chosen = linear_sum_assignment(visits**2 + rng.random(visits.shape) / len(best))
    given = defaultdict(list)
    for number, point, index in zip(takers, points, chosen, strict=True):
        given[number].append(best[index])
        met[point, best[index]] += 1
    return given


def _layers(
    group: Group, lanes: list[_Lane], places: dict[int, list[int]], shots: int
) -> Iterator[Layer]:
    for turn, length in enumerate(group.lengths):
        yield [
            seat
            for number in group.copies
            if turn < len(lanes[number].turns)
            for seat in _seats(lanes[number], turn, sorted(places[number]), shots, length)
        ]


def _seats(lane: _Lane, turn: int, places: list[int], shots: int, length: int) -> Iterator[Seat]:
    """Cut each row into equal pieces, and deal those out. A place that is done repeats a row."""
    (task, rows, need), copies = lane.turns[turn], len(places)
    splits = need.is_even
    pieces = need.length(shots, copies) // need.rows * copies if splits else -(-need.shots // shots)
    rows = rows.repeat(pieces)
    kept = (need.shots + np.arange(len(rows)) % pieces) // pieces
    lines = np.arange(len(rows))
    dealt = lines.reshape(-1, copies).T if splits else np.array_split(lines, copies)
    for place, own in zip(places, dealt, strict=True):
        if kept[own].any():
            idle = (0, length - len(own))
            yield Seat(
                lane.demand, task, place, np.pad(rows[own], idle, "edge"), np.pad(kept[own], idle)
            )


def _size(layer: Layer, chip: Chip) -> Size:
    circuits = [seat.circuit for seat in layer]
    return Size(
        len(layer[0].rows),
        max(chip.cost(each).depth for each in circuits),
        sum(each.num_parameters for each in circuits),
        sum(map(len, circuits)),
    )


def _cut(layer: Layer, rows: slice) -> Layer:
    return [seat._replace(rows=seat.rows[rows], kept=seat.kept[rows]) for seat in layer]
