"""A walk: moves from its own best circuits, exact or not, until they stop getting better."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from qnfl_qiskit.compiling.search.goal import RESOLVED, Draft, Goal
from qnfl_qiskit.compiling.search.moves import P, loosened, settled
from qnfl_qiskit.compiling.search.starts import fresh_start

Drafts = dict[int, Draft]

_UPHILL = 2


class Walk(NamedTuple):
    """A walk's drafts by count, its moves since one got better, and its penalty's usual weight.

    The last three fields tell of its latest turn alone.
    """

    drafts: Drafts
    stale: int = 0
    weight: float = 0.003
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

    def least_error(cnots: int) -> float:
        return max(tol, min((each.error for each in front if each.cnots <= cnots), default=1.0))

    def to_beat(cnots: int) -> float:
        is_too_long = front and front[-1].error <= tol and cnots > front[-1].cnots + P["hill"]
        return 0 if is_too_long else 1.01 * least_error(cnots)

    while work < turn and not goal.stop[0]:
        front = undominated(drafts, tol)
        if front and stale > _life(goal, front[-1], shared, tol):
            drafts, front, stale, weight = {}, [], 0, P["w0"]
        if not front and shared and rng.random() < P["known"]:
            drafts, front = {each.cnots: each for each in shared}, shared
        if front:
            parent, is_top = _parent(drafts, front, tol, stale, rng)
            table, ends, shares = loosened(goal, parent, rng)
            usual = weight if is_top else 0.1 * min(parent.error, 0.3)
            if is_top and parent.error > tol and rng.random() < P["gp"]:
                usual = min(weight, P["gw"] * parent.error) * P["gw2"]
        else:
            table, ends, spent = fresh_start(goal, shared, rng)
            shares, usual, work, is_top = np.ones(len(table)), weight / 3, work + spent, False
        pull = usual * rng.lognormal(0, P["wide"])
        draft, cnots, spent = settled(goal, table, ends, shares, pull, to_beat, rng)
        moves, stale, work = moves + 1, stale + 1, work + spent
        is_exact = draft is not None and draft.error <= tol
        if is_top and parent.error <= tol:
            # Too light a penalty leaves spare rows in, and too heavy a one breaks the circuit.
            if cnots > parent.cnots:
                weight = min(0.02, weight * P["adapt"])
            elif not is_exact:
                weight = max(tol, weight / P["adapt"] ** P["pull"])
        if draft is None or draft.error > to_beat(cnots):
            continue
        if max(draft.error, 0.5 * tol) < (0.9 if is_exact or not front or front[-1].error > tol else 0) * least_error(cnots) and least_error(cnots) > tol:
            stale = 0
        if not front or cnots <= parent.cnots or cnots not in drafts or draft.error < 0.9 * drafts[cnots].error > tol or rng.random() < P["over"]:
            drafts[cnots] = draft
        found.append(draft)
    return Walk(drafts, stale, weight, found, moves, work)


def _life(goal: Goal, top: Draft, shared: list[Draft], tol: float) -> float:
    """The moves without progress after which a walk starts anew. The best get more."""
    is_leading = top.error <= tol and (not shared or top.cnots <= shared[-1].cnots + 1)
    return P["life"] * min(1, (top.cnots + 2) / 20) * (P["bonus"] if is_leading else 1 if top.error <= tol else P["lost"])


def _parent(
    drafts: Drafts, front: list[Draft], tol: float, stale: int, rng: np.random.Generator
) -> tuple[Draft, bool]:
    """Pick the draft to move from, and say whether it is one of the most accurate."""
    top, chance = front[-1], rng.random()
    if chance < P["low"]:
        return front[rng.integers(len(front))], False
    base = front[max(0, len(front) - rng.geometric(P["geo"]))]
    if chance > 1 - min(P["up"], P["up0"] + stale / P["heat"]):
        longer = drafts.get(base.cnots + int(rng.integers(1, P["hill"] + 1)), base)
        return longer if longer.error <= max(tol, 1.02 * base.error) else base, True
    return base, True
