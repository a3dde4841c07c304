"""Brief searches, and with them the shortening of a long circuit piece by piece."""

from collections.abc import Iterable

import numpy as np

from qnfl_qiskit.compiling.search.gates import (
    Gates,
    Step,
    draft_of,
    gates_of_draft,
    merged,
    polished,
)
from qnfl_qiskit.compiling.search.goal import RESOLVED, Draft, Goal
from qnfl_qiskit.compiling.search.starts import generic_cnots, generic_fit
from qnfl_qiskit.compiling.search.walk import Walk, advance
from qnfl_qiskit.engine.choice import unitary_of

_NEAR = 3e-6  # an error from which double precision may still reach any tolerance
_PIECE_CNOTS = 30


def affordable_steps(goal: Goal, cnots: int) -> int:
    """The steps of polishing that take half a second at most."""
    return min(60, int(2e9 / ((6 * cnots + 3 * goal.qubits) ** 2 * goal.inputs.size)))


def first_verified(goal: Goal, drafts: Iterable[Draft]) -> Gates | None:
    """Return the first draft that is within the tolerance in double precision, once polished."""
    for draft in drafts:
        if draft.error <= max(goal.tol, _NEAR):
            # Past what is affordable, only a circuit that lacks just the last digits gets more.
            steps = max(affordable_steps(goal, draft.cnots), 10 * (draft.error <= 100 * RESOLVED))
            gates = polished(gates_of_draft(draft), goal, 0 if goal.stop[0] else steps, goal.tol)
            if gates.error <= goal.tol:
                return gates
    return None


def shortened_briefly(
    goal: Goal, gates: Gates, patience: float, rng: np.random.Generator, from_it: bool
) -> tuple[Gates, float]:
    """Walk until this much work has brought no shorter circuit. Return the best, and the work."""
    walk = Walk({gates.cnots: draft_of(gates)._replace(error=0.0)} if from_it else {})
    work = improved_at = 0.0
    while gates.cnots and work - improved_at < patience and not goal.stop[0]:
        walk = advance(goal, {}, patience / 3, walk, rng)
        work += walk.work
        shorter = {draft.cnots: draft for draft in walk.found if draft.cnots < gates.cnots}
        if better := first_verified(goal, map(shorter.__getitem__, sorted(shorter))):
            gates, improved_at = better, work
    return gates, work


def shortened_in_pieces(
    goal: Goal, turn: float, gates: Gates, rng: np.random.Generator
) -> tuple[Gates, float]:
    """Spend this much work on a part of the goal's circuit. Return the part, and the work."""
    work = 0.0
    while gates.cnots and work < turn and not goal.stop[0]:
        gates, spent = _shortened_piece(goal, gates, rng)
        work += spent
    return gates, work


def _shortened_piece(goal: Goal, gates: Gates, rng: np.random.Generator) -> tuple[Gates, float]:
    """Shorten a random piece on three or four qubits, which keeps the circuit's unitary."""
    start = int(rng.integers(gates.cnots))
    inside, qubits = _piece(gates.pairs, start, rng.choice([3, 3, 4]))
    index = {qubit: position for position, qubit in enumerate(qubits)}
    steps = list(gates.steps())
    piece = merged(_renamed(_of_cnots(steps, gates, inside), index), len(qubits))
    edges = tuple((index[a], index[b]) for a, b in goal.edges if a in index and b in index)
    matrix = unitary_of(piece.ansatz(), piece.angles)
    # Errors add up as amplitudes, so a hundred pieces stay within the tolerance.
    own = Goal(
        np.eye(len(matrix)), matrix, (len(matrix),), edges, max(goal.tol / 1e4, 1e-22), goal.stop
    )
    best, work = piece, 1e-3 + 3e-5 * gates.cnots
    if piece.cnots > (fewest := generic_cnots(own)):
        best = first_verified(own, [generic_fit(own, fewest, rng)[0]]) or piece
    best, spent = shortened_briefly(own, best, 3e-4 * len(qubits) * best.cnots, rng, from_it=True)
    if best.cnots < piece.cnots:
        later = sorted(set(range(start, gates.cnots)) - set(inside))
        before, after = steps[: gates.qubits + 3 * start], _of_cnots(steps, gates, later)
        new = _renamed(best.steps(), dict(enumerate(qubits)))
        gates = merged([*before, *new, *after], gates.qubits)
    return gates, work + spent


def _piece(pairs: np.ndarray, start: int, width: int) -> tuple[list[int], list[int]]:
    """Gather connected CNOTs that can all move to `start`. Return their places and their qubits."""
    inside: list[int] = []
    qubits, blocked = set(pairs[start].tolist()), set[int]()
    for place, pair in enumerate(map(set, pairs[start:].tolist()), start):
        fits = pair & qubits and len(pair | qubits) <= width and len(inside) < _PIECE_CNOTS
        if fits and not pair & blocked:
            inside.append(place)
            qubits |= pair
        else:
            blocked |= pair
    return inside, sorted(qubits)


def _of_cnots(steps: list[Step], gates: Gates, places: Iterable[int]) -> list[Step]:
    """These CNOTs, each with the two gates that follow it."""
    return [steps[gates.qubits + 3 * place + i] for place in places for i in range(3)]


def _renamed(steps: Iterable[Step], names: dict[int, int]) -> list[Step]:
    return [(names[q], names[other] if isinstance(other, int) else other) for q, other in steps]
