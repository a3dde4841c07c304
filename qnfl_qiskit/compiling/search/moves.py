"""One move: give a circuit more rotations than it needs, and let a penalty take others away."""

import math
from collections.abc import Callable

import numpy as np

from qnfl_qiskit.compiling.search.goal import RESOLVED, Draft, Goal, fit
from qnfl_qiskit.compiling.search.rotations import (
    ANGLE,
    AXES,
    FREE,
    QUARTER,
    WIDTH,
    closed,
    opened,
    reorder,
)

_REFIT = np.array([[1, 120, 0.03]])
_FINISH = np.array([[1, 800, 0.03]])
_MOVE_WORK = 1.5e-4


def random_units(rng: np.random.Generator, *shape: int) -> np.ndarray:
    vectors = rng.normal(size=shape)
    return vectors / np.sqrt(np.vecdot(vectors, vectors))[..., None]


def new_rows(pairs: np.ndarray, angles: np.ndarray | float, rng: np.random.Generator) -> np.ndarray:
    """Return rotations about random axes, with their angles free."""
    rows = np.ones((len(pairs), WIDTH))
    rows[:, :2], rows[:, ANGLE] = pairs, angles
    rows[:, AXES:] = random_units(rng, len(pairs), 2, 3).reshape(-1, 6)
    return rows


def loosened(
    goal: Goal, draft: Draft, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return a nearby table with spare rows, its final gates, and each row's share of penalty."""
    table, ends, pairs = draft.table.copy(), draft.ends.copy(), goal.pairs
    is_exact = draft.error <= max(goal.tol, RESOLVED)
    # The odds here and in the walk were set by trial, on logic gates and on dynamics.
    if rng.random() < 0.8:
        opened(table, ends, 1e-4)
        table = table[table[:, ANGLE] != 0]
    rows = len(table)
    reorder(table, np.arange(rows) + 4 * rng.normal(size=rows))
    centre, spread = int(rng.random() * rows), rows if rng.random() < 0.5 else 4
    table[:, FREE] = 1
    if rows and rng.random() < 0.4:  # the others have to take over this row's job
        table[centre, ANGLE] *= 0.4
        table[centre, FREE] = 30
    count = int((2 if is_exact else 4) * (0.75 * (goal.qubits + rows / 5)) ** rng.random())
    places = rng.integers(max(0, centre - spread), min(rows, centre + spread) + 1, count)
    chosen = rng.integers(len(pairs), size=count)
    if rng.random() < 0.15:  # whole two-qubit gates
        places, chosen = (each[: 1 + count // 3].repeat(3) for each in (places, chosen))
    spare = new_rows(pairs[chosen], 0.1 * rng.normal(size=len(chosen)), rng)
    if rng.random() < (0.25 if is_exact else 0.4):
        # CNOTs and their undoing change nothing, but let the rotations between reach further.
        depth = rng.integers(1, 4)
        nest = new_rows(pairs[rng.integers(len(pairs), size=depth + 1)], QUARTER, rng)
        nest = np.concatenate([nest, nest[depth - 1 :: -1]])
        nest[depth, ANGLE], nest[depth + 1 :, ANGLE] = 0.1, -QUARTER
        spare, places = np.concatenate([spare, nest]), np.append(places, [centre] * len(nest))
    order = np.concatenate([places, np.arange(rows)]).argsort(kind="stable")
    table = np.concatenate([spare, table])[order]
    table[:, ANGLE] += 0.1 * rng.random() * rng.normal(size=len(table))
    shares = table[:, FREE].copy()
    table[:, FREE] = 1
    return table, ends, shares


def settled(
    goal: Goal,
    table: np.ndarray,
    ends: np.ndarray,
    weight: float,
    shares: np.ndarray,
    to_beat: Callable[[int], float],
    rng: np.random.Generator,
) -> tuple[Draft | None, int, float]:
    """Descend with a penalty, snap the angles and fit again. Return the draft, its CNOTs and work.

    Those fits see a sample of the inputs. Only a circuit whose error there is less than
    `to_beat(cnots)` is fitted to all of them and becomes a draft.
    """
    sample = int(rng.integers(1 << 16))
    # Snapping an angle costs about its square, so a light penalty may only snap small ones.
    width = min(0.17, max(0.01, 2.5 * math.sqrt(weight)))
    stages = np.array([[width, 60, 5e-3], [width / 2, 12, 5e-3]])
    weights = weight * shares * rng.lognormal(0, 0.5, len(table))
    _, work = fit(goal, table, ends, stages, weights, sample)
    opened(table, ends, min(0.2, 1.6 * width))
    table = table[table[:, ANGLE] != 0].repeat(2, axis=0)
    table[1::2, ANGLE] = 0
    cnots = closed(table, ends)
    table = table[table[:, ANGLE] != 0]
    bar, work = to_beat(cnots), work + _MOVE_WORK
    if bar == 0:
        return None, cnots, work
    error, refit = fit(goal, table, ends, _REFIT, sample=sample)
    # In the last digits, a slow fit is no sign of a poor circuit.
    if error > bar and error > min(1e-4, 1e4 * bar):
        return None, cnots, work + refit
    error, finish = fit(goal, table, ends, _FINISH)
    return Draft(table, ends, cnots, error), cnots, work + refit + finish
