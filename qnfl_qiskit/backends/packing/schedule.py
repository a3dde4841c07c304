"""The arithmetic of packing: which circuits run together, on how many places, and for how long.

All rows of a job take the same number of shots. A row that needs more is run several times, on one
place or on several, and shots beyond its need are dropped.
"""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import zip_longest
from typing import NamedTuple

from qnfl_qiskit.backends.jobs import MAX_EXECUTIONS
from qnfl_qiskit.backends.twirling import Twirling

# What loading a row and a circuit is taken to cost, in shots. It keeps rows from being cut finely.
_ROW_COST, _CIRCUIT_COST = 4, 100
# Different circuits side by side make a smaller job than copies do, which is worth some idle time.
_TOLERANCE = 0.95
_LANES_TRIED = 2000


class Need(NamedTuple):
    """A circuit's rows and the shots of each. `is_even` gives each place a share of every row."""

    rows: int
    shots: int
    is_even: bool

    def length(self, shots: int, copies: int) -> int:
        """Return how many rows of a job it takes, on so many places."""
        if self.is_even:
            return self.rows * -(-self.shots // (shots * copies))
        return -(self.rows * (-self.shots // shots) // copies)


Lane = tuple[Need, ...]
"""Circuits that run one after another on the same places."""


class Group(NamedTuple):
    """Lanes that run side by side: each one's number and places, and the rows of each turn."""

    copies: dict[int, int]
    lengths: tuple[int, ...]


@lru_cache(maxsize=16)
def schedule(
    tilings: tuple[tuple[int, tuple[Lane, ...]], ...], twirling: Twirling
) -> tuple[int, list[list[Group]]]:
    """Given the places and lanes of each tiling, return the quickest shots and their groups."""

    def least_cost(shots: int) -> float:
        rows = (sum(_work(lane, shots) for lane in lanes) / places for places, lanes in tilings)
        return sum(rows) * (shots + _ROW_COST)

    def grouped(shots: int) -> tuple[int, int, list[list[Group]]]:
        groups = [_groups(lanes, places, shots) for places, lanes in tilings]
        lengths = [rows for each in groups for group in each for rows in group.lengths]
        return sum(lengths) * (shots + _ROW_COST) + _CIRCUIT_COST * len(lengths), shots, groups

    lanes = [lane for _, each in tilings for lane in each]
    candidates = sorted(_shots_to_try(lanes, max(tilings)[0], twirling), key=least_cost)
    return min(map(grouped, candidates[: max(3, _LANES_TRIED // len(lanes))]))[1:]


def _shots_to_try(lanes: Sequence[Lane], places: int, twirling: Twirling) -> list[int]:
    """Even parts of the needs that weigh most, raised to what the twirls can share."""
    weights: Counter[int] = Counter()
    for need in (need for lane in lanes for need in lane):
        weights[need.shots] += need.rows * need.shots
    candidates = set()
    for needed, _ in weights.most_common(4):
        for parts in range(1, max(places, 16) + 1):
            shots = -(-needed // (parts * -(-needed // MAX_EXECUTIONS)))
            while twirling.rounded(shots) != shots:
                shots += 1
            candidates.add(shots)
    return sorted(candidates)


def _groups(lanes: Sequence[Lane], places: int, shots: int) -> list[Group]:
    """Take the longest lanes first, and each time as many as keep the places busy."""
    work = [_work(lane, shots) for lane in lanes]
    waiting = sorted(range(len(lanes)), key=lambda n: (len(lanes[n]), work[n]), reverse=True)
    groups = []
    while waiting:
        tried = []
        for count in range(min(places, len(waiting)), 0, -1):
            group = _group({number: lanes[number] for number in waiting[:count]}, places, shots)
            busy = sum(work[number] for number in group.copies) / (places * sum(group.lengths))
            tried.append((busy, group))
            if busy >= _TOLERANCE:
                break
        enough = _TOLERANCE * max(busy for busy, _ in tried)
        groups.append(next(group for busy, group in tried if busy >= enough))
        del waiting[: len(groups[-1].copies)]
    return groups


def _group(lanes: dict[int, Lane], places: int, shots: int) -> Group:
    """Give each spare place to the slowest lane, and take back those that saved no time."""

    def group_of(copies: dict[int, int]) -> Group:
        lengths = (_lengths(lane, shots, copies[number]) for number, lane in lanes.items())
        return Group(dict(copies), tuple(map(max, zip_longest(*lengths, fillvalue=0))))

    copies = dict.fromkeys(lanes, 1)
    work = {number: _work(lane, shots) for number, lane in lanes.items()}
    tried = [group_of(copies)]
    for _ in range(places - len(lanes)):
        copies[max(work, key=lambda number: work[number] / copies[number])] += 1
        tried.append(group_of(copies))
    return min(tried, key=lambda group: sum(group.lengths))


def _work(lane: Lane, shots: int) -> int:
    return sum(_lengths(lane, shots, 1))


@lru_cache(maxsize=2**16)
def _lengths(lane: Lane, shots: int, copies: int) -> tuple[int, ...]:
    return tuple(need.length(shots, copies) for need in lane)
