"""A walk: moves from its own best circuits, exact or not, until they stop getting better."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from qnfl_qiskit.compiling.search.goal import RESOLVED, Draft, Goal
from qnfl_qiskit.compiling.search.moves import loosened, settled
from qnfl_qiskit.compiling.search.starts import fresh_start

Drafts = dict[int, Draft]

_FIRST_WEIGHT, _MOST_WEIGHT = 0.003, 0.02
_UPHILL = 5  # CNOTs that a circuit may have to spare and still be moved from
_LIFE = 300  # moves without progress, after which a walk of 20 CNOTs or more starts anew


class Walk(NamedTuple):
    """A walk's drafts by count, its moves since one got better, and its penalty's usual weight.

    The last three fields tell of its latest turn alone.
    """

    drafts: Drafts
    stale: int = 0
    weight: float = _FIRST_WEIGHT
    found: Sequence[Draft] = ()
    moves: int = 0
    work: float = 0.0


def undominated(drafts: Drafts, tol: float) -> list[Draft]:
    """Return the drafts that clearly beat all shorter ones, up to the first within `tol`."""
    front: list[Draft] = []
    for count in sorted(drafts):
        if not front or front[-1].error > max(tol, 1.02 * drafts[count].error):
            front.append(drafts[count])
    return front


def advance(goal: Goal, known: Drafts, turn: float, walk: Walk, rng: np.random.Generator) -> Walk:
    """Walk for this much work. `known` are the best drafts of all walks."""
    drafts, stale, weight = dict(walk.drafts), walk.stale, walk.weight
    tol, found, moves, work = max(goal.tol, RESOLVED), [], 0, 0.0
    shared = undominated(known, tol)
    while work < turn and not goal.stop[0]:
        front = undominated(drafts, tol)
        if front and stale > _life(front[-1], shared, tol):
            drafts, front, stale, weight = {}, [], 0, _FIRST_WEIGHT
        if not front and shared and rng.random() < 0.15:
            drafts, front = {each.cnots: each for each in shared}, shared
        if shared and rng.random() < 0.1:
            draft, spent = _along_front(goal, shared, tol, rng)
            found += [draft] if draft else []
            moves, work = moves + 1, work + spent
            continue
        if front:
            parent = _parent(drafts, front, tol, stale, rng)
            table, ends, shares = loosened(goal, parent, rng)
            is_growing = parent.error > tol and rng.random() < 0.7
            usual = 0.1 * min(weight, 0.2 * parent.error) if is_growing else weight
        else:
            table, ends, spent = fresh_start(goal, shared, rng)
            shares, usual, work = np.ones(len(table)), weight / 3, work + spent
        to_beat = partial(_to_beat, front, tol)
        drawn = usual * rng.lognormal(0, 0.8)
        draft, cnots, spent = settled(goal, table, ends, drawn, shares, to_beat, rng)
        moves, stale, work = moves + 1, stale + 1, work + spent
        is_exact = draft is not None and draft.error <= tol
        if front and parent.error <= tol:
            # Too light a penalty leaves spare rows in, and too heavy a one breaks the circuit.
            factor = 1.1 if cnots > parent.cnots else 1.0 if is_exact else 0.935
            weight = min(_MOST_WEIGHT, max(tol, weight * factor))
        if draft is not None and draft.error <= (bar := to_beat(cnots)):
            drafts[cnots] = draft  # an equally good one too, so that the walk moves on
            found.append(draft)
            has_exact = bool(front) and front[-1].error <= tol
            if max(draft.error, tol) < 0.9 * bar and (is_exact or not has_exact):
                stale = 0
    return Walk(drafts, stale, weight, found, moves, work)


def _along_front(
    goal: Goal, shared: list[Draft], tol: float, rng: np.random.Generator
) -> tuple[Draft | None, float]:
    """Move from any point of the whole search's front, with a penalty to match its error."""
    parent = shared[rng.integers(len(shared))]
    table, ends, shares = loosened(goal, parent, rng)
    # The last point has next to no error, so it takes that of the point before.
    error = max(parent.error, shared[-2:][0].error, tol)
    weight = 0.1 * min(error, 0.3) * rng.lognormal(0, 0.8)
    draft, _, work = settled(goal, table, ends, weight, shares, partial(_to_beat, shared, tol), rng)
    return draft, work


def _to_beat(front: list[Draft], tol: float, cnots: int) -> float:
    """The error up to which a draft of this count is kept; 0 if it is too long."""
    if front and front[-1].error <= tol and cnots > front[-1].cnots + _UPHILL:
        return 0.0
    least = min((each.error for each in front if each.cnots <= cnots), default=1.0)
    return tol if least <= tol else 1.01 * least


def _life(top: Draft, shared: list[Draft], tol: float) -> float:
    """A walk that has found nothing exact gets fewer moves, and one among the best gets more."""
    is_leading = not shared or top.cnots <= shared[-1].cnots + 1
    return _LIFE * min(1, (top.cnots + 2) / 20) * (0.3 if top.error > tol else 1 + is_leading)


def _parent(
    drafts: Drafts, front: list[Draft], tol: float, stale: int, rng: np.random.Generator
) -> Draft:
    """Pick one of the most accurate drafts."""
    base = front[max(0, len(front) - rng.geometric(0.8))]
    # The way to a shorter circuit often leads through longer ones, so a stale walk climbs.
    if rng.random() < min(0.85, 0.1 + stale / 80):
        longer = drafts.get(base.cnots + int(rng.integers(1, _UPHILL + 1)), base)
        return longer if longer.error <= max(tol, 1.02 * base.error) else base
    return base
