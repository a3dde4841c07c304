"""The order in which <output|V|input> is contracted: along the line, and not through time.

The part that is done is one tensor, the front. Its indices are the input's bond, the wires of one
qubit between its blocks, and the output's bond. Each move takes in one block or one tensor of a
state, as a small matrix on neighbouring indices. L brick layers need L - 1 wires between moves.
"""

from typing import NamedTuple

import numpy as np

from qnfl_qiskit.circuits.blocks import require_shallow

INPUT, BLOCK, OUTPUT = range(3)

_Wire = tuple[int, int]  # a qubit, and how many of its blocks come before


class Route(NamedTuple):
    """For each move, what it takes in, and how many wires it passes, closes and opens."""

    kinds: np.ndarray
    items: np.ndarray  # the block, or the state's qubit
    wires: np.ndarray  # [move]: those before the matrix, closed by it, opened by it, and after it
    entries: np.ndarray  # [block, 16]: its matrix [opened, closed], as places in the 4 x 4 one


def plan_route(bonds: np.ndarray, qubits: int) -> Route:
    """`bonds` gives the lower qubit of each block, in the order of time."""
    depths = [0] * qubits
    columns: list[list[tuple[int, int, int]]] = [[] for _ in range(qubits)]
    for block, bond in enumerate(bonds.tolist()):
        columns[bond].append((block, depths[bond], depths[bond + 1]))
        depths[bond] += 1
        depths[bond + 1] += 1
    require_shallow(max(depths), "The ansatz")
    front: list[_Wire] = []
    moves, entries = [], np.zeros((len(bonds), 16), np.int64)

    def move(kind: int, item: int, legs: list[_Wire], place: int = 0) -> list[_Wire]:
        closed = [wire for wire in front if wire in legs]
        opened = [wire for wire in legs if wire not in closed]
        place = front.index(closed[0]) if closed else place
        beyond = len(front) - place - len(closed)
        moves.append((kind, item, place, len(closed), len(opened), beyond))
        front[place : place + len(closed)] = opened
        return opened + closed

    # A state's tensor goes in right next to its block, which keeps the front small.
    for qubit, column in enumerate(columns):
        for block, lower, higher in column:
            before = [(qubit, lower), (qubit + 1, higher)]
            after = [(qubit, lower + 1), (qubit + 1, higher + 1)]
            if lower == 0:
                move(INPUT, qubit, before[:1])
            if lower + 1 == depths[qubit]:
                move(OUTPUT, qubit, after[:1], len(front))
            order = move(BLOCK, block, [*before, *reversed(after)])
            axes = [[*after, *before].index(wire) for wire in order]
            entries[block] = np.arange(16).reshape(2, 2, 2, 2).transpose(axes).ravel()
            if higher == 0:
                move(INPUT, qubit + 1, before[1:])
            if higher + 1 == depths[qubit + 1]:
                move(OUTPUT, qubit + 1, after[1:])
    table = np.array(moves)
    return Route(table[:, 0].copy(), table[:, 1].copy(), table[:, 2:].copy(), entries)
