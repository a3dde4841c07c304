"""Each input's Schmidt rank, and as few vectors as span its support.

States are handled as `[sample, reference index, system index]`, so system vectors are rows.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from qnfl_qiskit.data.precision import rank_thresholds
from qnfl_qiskit.support.linalg import adjoint

# Up to this many amplitudes in all, the SVDs cost less than the attempts to avoid them.
_SMALL = 1024
_FIRST_WIDTH = 8
# Squared singular values below this drown in the rounding of a Gram matrix.
_GRAM_NOISE = 1e-14


@dataclass(frozen=True)
class Supports:
    """The inputs cut to their ranks: `ranks[j]` rows of `vectors` for each sample in turn.

    The rows of sample j are a factor of its reduced state, and `owners` names each row's sample.
    """

    ranks: np.ndarray
    vectors: np.ndarray
    owners: np.ndarray
    _cut: np.ndarray | None

    def cut_alike(self, states: np.ndarray) -> np.ndarray:
        """Return the rows that match `vectors` for other states, such as the outputs."""
        return _rows(states, self._cut, self.ranks)


def find_supports(states: np.ndarray, precision: float) -> Supports:
    """Find the ranks by a cheap guess that is then proved, or else by an SVD of each state."""
    count, m, d = states.shape
    if m == 1:
        return _supports(states, None, np.ones(count, int))
    thresholds = rank_thresholds(precision, d, m, min(m, d))
    if states.size > _SMALL:
        for cut, ranks in _guesses(states, thresholds):
            if _has_ranks(states, cut, ranks, thresholds[0]):
                return _supports(states, cut, ranks)
    left, values, _ = np.linalg.svd(states, full_matrices=False)
    ranks = count_above(values, thresholds)
    is_whole = ranks.min() == m
    return _supports(states, None if is_whole else adjoint(left[:, :, : ranks.max()]), ranks)


def count_above(values: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """Count singular values until the first that is noise. The largest always counts."""
    return np.maximum(np.logical_and.accumulate(values > thresholds, axis=-1).sum(axis=-1), 1)


def _supports(states: np.ndarray, cut: np.ndarray | None, ranks: np.ndarray) -> Supports:
    return Supports(ranks, _rows(states, cut, ranks), np.arange(len(ranks)).repeat(ranks), cut)


def _rows(states: np.ndarray, cut: np.ndarray | None, ranks: np.ndarray) -> np.ndarray:
    if cut is None:
        return states.reshape(-1, states.shape[2])
    return (cut @ states)[np.arange(cut.shape[1]) < ranks[:, None]]


def _guesses(
    states: np.ndarray, thresholds: np.ndarray
) -> Iterator[tuple[np.ndarray | None, np.ndarray]]:
    """Yield cuts that lose only noise, the cheapest first, with the ranks that they allow."""
    count, m, d = states.shape
    width = _FIRST_WIDTH
    while 2 * width <= min(m, d):
        if guess := _sketched(states, thresholds[:width]):
            yield guess
            return
        width *= 4
    if m <= d:
        yield None, np.full(count, m)
    if guess := _sketched(states, thresholds):
        yield guess


def _sketched(states: np.ndarray, thresholds: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """Mix each state's rows into one for each threshold, unless that loses more than noise."""
    cuts, tails = [], []
    directions = probes(states.shape[2], len(thresholds))
    for batch in _batches(states):
        columns = np.linalg.qr(states[batch] @ directions).Q
        cuts.append(adjoint(columns))
        mixed = cuts[-1] @ states[batch]
        lost = (states[batch] - columns @ mixed).reshape(len(mixed), -1)
        lost_weight = np.vecdot(lost, lost).real
        if lost_weight.max() > thresholds[-1] ** 2:
            return None
        weights = np.vecdot(mixed, mixed).real
        tails.append(weights[:, ::-1].cumsum(axis=1)[:, ::-1] + lost_weight[:, None])
    ranks = count_above(np.concatenate(tails), thresholds**2)
    return np.concatenate(cuts)[:, : ranks.max()], ranks


def _has_ranks(
    states: np.ndarray, cut: np.ndarray | None, ranks: np.ndarray, threshold: float
) -> bool:
    """Prove that the kept rows' singular values all exceed the threshold."""
    index = np.arange(ranks.max())
    # Rows beyond a state's rank are lifted out of the way.
    shifts = np.where(index < ranks[:, None], -max(threshold**2, _GRAM_NOISE), 1)
    for batch in _batches(states):
        rows = states[batch] if cut is None else cut[batch] @ states[batch]
        grams = rows @ adjoint(rows)
        grams[:, index, index] += shifts[batch]
        try:
            np.linalg.cholesky(grams)
        except np.linalg.LinAlgError:
            return False
    return True


def probes(rows: int, columns: int) -> np.ndarray:
    """Return a fixed matrix in general position, so that results never vary from run to run."""
    return np.random.default_rng(0).standard_normal((rows, 2 * columns)).view(complex)


def _batches(states: np.ndarray) -> list[slice]:
    """Split into pieces that stay in the cache, and that let a failing attempt end early."""
    size = max(1, 2**15 // states[0].size)
    return [slice(start, start + size) for start in range(0, len(states), size)]
