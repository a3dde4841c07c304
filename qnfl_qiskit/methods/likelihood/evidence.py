"""The probability of each overlap-test outcome, as a function of the unknown map.

The hypothesis X (d x k) holds the images of the known subspace's basis, so the unknown output of
a sample is X times that input's coordinates. Every outcome has one amplitude, linear in X.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class Evidence(NamedTuple):
    """Distinct outcomes, and how often each was read.

    Under X an outcome is `1 + visibility * (offset + slope * |row @ X.ravel()|^2)` times as
    likely as on a device that returns pure noise.
    """

    rows: np.ndarray
    offsets: np.ndarray
    slopes: np.ndarray
    counts: np.ndarray


def read_evidence(
    coordinates: np.ndarray, probes: np.ndarray, outcomes: np.ndarray, overlap: str
) -> Evidence:
    """Describe the shots of one sample.

    Args:
        coordinates: The input in the known subspace's basis, (k, reference dimension).
        probes: The ansatz's images of that basis at each angle setting, (settings, d, k).
        outcomes: The integer outcomes, (settings, shots).
        overlap: The test that was run.
    """
    # Indexed [setting, reference, system], so that a flat index is Qiskit's basis state.
    states = (probes @ coordinates).mT.astype(np.complex64)
    flat = states.reshape(len(states), -1)
    if overlap == "destructive-swap":
        on_output = _bell_outcomes(flat, outcomes)
    else:
        on_output = _pass_or_fail(flat, outcomes, overlap)
    by_system = on_output.rows.reshape(-1, *states.shape[1:]).mT
    rows = by_system.reshape(-1, coordinates.shape[1]) @ coordinates.T.astype(np.complex64)
    return on_output._replace(rows=rows.reshape(len(on_output.rows), -1))


def join_evidence(parts: Sequence[Evidence]) -> Evidence:
    return Evidence(*map(np.concatenate, zip(*parts, strict=True)))


def _bell_outcomes(states: np.ndarray, outcomes: np.ndarray) -> Evidence:
    """States u and v give z and x with probability |sum_i (-1)^(z.i) u[i ^ x] v[i]|^2 / D."""
    size = states.shape[1]
    labels = outcomes.astype(np.int64) + size**2 * np.arange(len(states))[:, None]
    labels, counts = np.unique(labels, return_counts=True)
    setting, x, z = np.unravel_index(labels, (len(states), size, size))
    index = np.arange(size)
    signs = np.where(np.bitwise_count(index[:, None] & index) & 1, -1, 1).astype(np.float32)
    rows = states[:, index[:, None] ^ index][setting, x]
    rows *= signs[z]
    ones = np.ones(len(counts))
    return Evidence(rows, -ones, size * ones, counts.astype(float))


def _pass_or_fail(states: np.ndarray, outcomes: np.ndarray, overlap: str) -> Evidence:
    """Only outcome 0 is told from the rest.

    Compute-uncompute's other outcomes depend on how the output's preparation acts on states
    other than all zeros, which the fit may not know.
    """
    size = states.shape[1]
    if overlap == "ancilla-swap":
        offsets, slopes = [0.0, 0.0], [1.0, -1.0]
    else:
        offsets, slopes = [-1.0, 1 / (size - 1)], [size, -size / (size - 1)]
    passed = np.count_nonzero(outcomes == 0, axis=1)
    return Evidence(
        np.tile(states.conj(), (2, 1)),
        np.repeat(offsets, len(states)),
        np.repeat(slopes, len(states)).astype(float),
        np.concatenate([passed, outcomes.shape[1] - passed]).astype(float),
    )
