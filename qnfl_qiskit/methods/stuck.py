"""Where along a line a training is stuck.

From the identity, a short stretch often ends in a local minimum while the rest is learned.
The longer the line, the less a fresh start helps, so only that stretch starts again.
"""

import numpy as np

from qnfl_qiskit.circuits.brick import Wall
from qnfl_qiskit.losses.chain import ChainLoss

_PEAK, _RAISED = 8, 4  # times the median bond's error


def partial_restart(
    objective: ChainLoss, wall: Wall, angles: np.ndarray, rng: np.random.Generator
) -> np.ndarray | None:
    """Return the angles with the stuck gates near the identity again, or None if there are none."""
    gates = objective.blocks.matrices(angles)[0]
    errors = _local_errors(objective, gates)
    if errors.max() <= _PEAK * np.median(errors):
        return None
    is_stuck = errors > _RAISED * np.median(errors)
    return wall.angles_of(np.where(is_stuck[:, None, None], wall.near_identity(rng), gates))


def _local_errors(objective: ChainLoss, gates: np.ndarray) -> np.ndarray:
    """For each gate, how hard single samples pull at its bond. At a minimum their mean is 0."""
    pulls = objective.engine.derivatives(gates)[1].mT @ gates
    pulls -= pulls.conj().mT
    squares, bonds = (np.abs(pulls) ** 2).sum(axis=(0, 2, 3)), objective.blocks.bonds
    return np.bincount(bonds, squares)[bonds] / np.bincount(bonds)[bonds]
