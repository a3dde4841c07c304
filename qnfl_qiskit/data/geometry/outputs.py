"""Where pure pairs say that the known subspace goes."""

from collections.abc import Sequence

import numpy as np

from qnfl_qiskit.data.geometry.subspace import Geometry
from qnfl_qiskit.support.linalg import nearest_isometry


def outputs_of_basis(geometry: Geometry, states: np.ndarray) -> np.ndarray:
    """`states` are the outputs, indexed `[sample, reference index, system index]`."""
    outputs = geometry.supports.cut_alike(states)
    outputs = outputs * _aligning_phases(geometry, outputs)[geometry.supports.owners, None]
    mixed = np.concatenate([span.mixing @ outputs[span.rows] for span in geometry.spans])
    return nearest_isometry(mixed.T)


def _aligning_phases(geometry: Geometry, outputs: np.ndarray) -> np.ndarray:
    """Return the phases that make each output overlap its parent as their inputs do."""
    inputs, owners = geometry.supports.vectors, geometry.supports.owners
    parents = geometry.forest.parents.tolist()
    row_parents = geometry.forest.parents[owners]
    mismatch = np.zeros(len(inputs), complex)
    for parent in set(parents) - {-1}:
        own, children = owners == parent, row_parents == parent
        mismatch[children] = np.vecdot(
            outputs[children] @ outputs[own].conj().T, inputs[children] @ inputs[own].conj().T
        )
    ranks = geometry.supports.ranks
    angles = np.angle(np.add.reduceat(mismatch, ranks.cumsum() - ranks)).tolist()
    for sample in geometry.forest.order:
        if parents[sample] >= 0:
            angles[sample] += angles[parents[sample]]
    return np.exp(1j * np.array(angles))


def infidelity(first: np.ndarray, second: np.ndarray, groups: Sequence[int]) -> float:
    """Compare two sets of outputs, whatever the phase of each cluster."""
    traces = np.add.reduceat(np.vecdot(first.T, second.T), np.cumsum(groups) - groups)
    return max(0.0, 1 - float(np.abs(traces).sum() / first.shape[1]) ** 2)
