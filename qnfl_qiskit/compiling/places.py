"""Many places for one circuit on a chip: good qubits, with an idle one between any two places."""

from collections.abc import Collection

import numpy as np
from qiskit.transpiler import Target

from qnfl_qiskit.compiling.footprint import ANY_COUPLER, Footprint, Occupation

Place = tuple[int, ...]
"""A device's qubit for each role of a footprint."""

# By the number of qubits that an operation acts on. A noisier chip may have twice its median.
_GOOD_ERRORS = {1: 0.1, 2: 0.03}
# A place's load is -log of its chance to run without an error. One is used if its load is at most
# three times the best one's, and if it keeps at least half of the best one's good shots.
_LOAD_RATIO, _LOAD_SLACK, _LOAD_GAP = 3, 0.05, np.log(2)
_MAX_GROWN, _MAX_CANDIDATES = 20_000, 1500
_OPTIMALITY_GAP = 0.05


def find_places(
    occupation: Occupation,
    target: Target,
    allowed: Collection[int] | None = None,
    most: int | None = None,
) -> list[Place]:
    """Return the places that together give the most shots without an error, the best first.

    The search is deterministic. It returns none where the good qubits do not hold the footprint.
    """
    rng = np.random.default_rng(0)
    coupled = np.zeros((target.num_qubits,) * 2, bool)
    for a, b in target.build_coupling_map() or ():
        coupled[a, b] = coupled[b, a] = True
    loads = _loads(target, {name: len(on) for name, on in occupation.operations})
    is_good = np.isfinite(sum(each for each in loads.values() if each.ndim == 1))
    if allowed is not None:
        is_good &= np.isin(range(target.num_qubits), list(allowed))
    usable = {name: np.isfinite(each) for name, each in loads.items()} | {ANY_COUPLER: coupled}
    candidates = _embeddings(occupation.footprint, is_good, usable, rng)
    if not len(candidates):
        return []
    load = sum(
        count * loads[name][tuple(candidates[:, role] for role in on)]
        for (name, on), count in occupation.operations.items()
    )
    best = np.min(load)
    order = np.argsort(load, kind="stable")
    order = order[: np.sum(load <= min(_LOAD_RATIO * best + _LOAD_SLACK, best + _LOAD_GAP))]
    # Of the ways to lie on the same qubits, only the best can matter.
    order = order[np.sort(np.unique(np.sort(candidates[order]), axis=0, return_index=True)[1])]
    order = order[np.sort(rng.permutation(len(order))[:_MAX_CANDIDATES])]
    values = np.exp(best - load[order])  # type: ignore[index]
    chosen = _apart(candidates[order], values, coupled, most or len(order))
    return [tuple(place) for place in candidates[order[chosen]].tolist()]


def _loads(target: Target, arities: dict[str, int]) -> dict[str, np.ndarray]:
    """Tabulate each operation's load by its qubits. It is infinite where they are not good."""
    loads = {}
    for name, arity in arities.items():
        errors = np.full((target.num_qubits,) * arity, np.inf)
        for qubits, properties in target[name].items():
            errors[... if qubits is None else qubits] = getattr(properties, "error", None) or 0.0
        limit = min(max(_GOOD_ERRORS[arity], 2 * np.median(errors[errors < np.inf])), 0.5)
        loads[name] = np.where(errors <= limit, -np.log1p(-errors.clip(max=limit)), np.inf)
    return loads


def _embeddings(
    footprint: Footprint,
    is_good: np.ndarray,
    usable: dict[str, np.ndarray],
    rng: np.random.Generator,
) -> np.ndarray:
    """Grow all ways to lay the footprint on the chip, role by role; past a limit, random ones."""
    grown, column = np.flatnonzero(is_good)[:, None], {0: 0}
    while len(column) < footprint.size:
        frontier = (
            link[1:] for link in footprint.links if (link[1] in column) != (link[2] in column)
        )
        role = next(each for each in next(frontier) if each not in column)
        fits = np.tile(is_good, (len(grown), 1))
        np.put_along_axis(fits, grown, False, axis=1)
        for name, a, b in footprint.links:
            if b == role and a in column:
                fits &= usable[name][grown[:, column[a]]]
            elif a == role and b in column:
                fits &= usable[name].T[grown[:, column[b]]]
        parents, qubits = fits.nonzero()
        grown, column[role] = np.column_stack([grown[parents], qubits]), len(column)
        if len(grown) > _MAX_GROWN:
            grown = grown[rng.choice(len(grown), _MAX_GROWN, replace=False)]
    return grown[:, [column[role] for role in range(footprint.size)]]


def _apart(places: np.ndarray, values: np.ndarray, coupled: np.ndarray, most: int) -> np.ndarray:
    """Choose places for the greatest sum of values, so that no coupler touches two of them."""
    from scipy.optimize import LinearConstraint, milp

    holds = np.zeros((len(coupled), len(places)), bool)
    np.put_along_axis(holds, places.T, True, axis=0)
    ends = np.nonzero(np.triu(coupled | np.eye(len(coupled), dtype=bool)))
    rules = [
        LinearConstraint(holds[ends[0]] | holds[ends[1]], ub=1),
        LinearConstraint(np.ones(len(places)), ub=most),
    ]
    # No time limit, which would make the answer depend on the machine.
    options = {"mip_rel_gap": _OPTIMALITY_GAP, "node_limit": 1}
    best = milp(-values, integrality=1, bounds=(0, 1), constraints=rules, options=options)
    return np.flatnonzero(best.x > 0.5)
