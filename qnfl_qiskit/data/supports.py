"""Each input's Schmidt rank, and as few vectors as span its support.

States are handled as `[sample, reference index, system index]`, so system vectors are rows.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from qnfl_qiskit.data.precision import rank_thresholds

# Below this many rows or columns, an SVD costs less than the attempts to avoid it.
_SMALL = 16
_FIRST_SKETCH = 10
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
    count, m, d = states.shape
    thresholds = rank_thresholds(precision, d, m, min(m, d))
    is_large = min(m, d) > _SMALL
    narrowing = _narrowing(states, thresholds[-1]) if is_large else None
    if m == 1 or (narrowing is None and _has_independent_rows(states, thresholds[0])):
        ranks, cut = np.full(count, m), None
    else:
        narrow = states if narrowing is None else narrowing @ states
        left, values, _ = np.linalg.svd(narrow, full_matrices=False)
        ranks = count_above(values, thresholds[: values.shape[1]])
        cut = _adjoint(left[:, :, : ranks.max()])
        if narrowing is not None:
            cut = cut @ narrowing
    return Supports(ranks, _rows(states, cut, ranks), np.arange(count).repeat(ranks), cut)


def count_above(values: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """Count singular values until the first that is noise. The largest always counts."""
    return np.maximum(np.logical_and.accumulate(values > thresholds, axis=-1).sum(axis=-1), 1)


def _rows(states: np.ndarray, cut: np.ndarray | None, ranks: np.ndarray) -> np.ndarray:
    if cut is None:
        return states.reshape(-1, states.shape[2])
    return (cut @ states)[np.arange(cut.shape[1]) < ranks[:, None]]


def _has_independent_rows(states: np.ndarray, threshold: float) -> bool:
    """Prove that all singular values exceed the threshold, at a tenth of an SVD's cost."""
    _, m, d = states.shape
    if m > d or d <= _SMALL:
        return False
    shift = max(threshold**2, _GRAM_NOISE) * np.eye(m)
    try:
        for batch in _batches(states):
            np.linalg.cholesky(batch @ _adjoint(batch) - shift)
    except np.linalg.LinAlgError:
        return False
    return True


def _narrowing(states: np.ndarray, tolerance: float) -> np.ndarray | None:
    """Return a few orthonormal mixtures of each state's rows that lose nothing, if there are any.

    This spares states of low rank on a large reference an SVD of their full size.
    """
    _, m, d = states.shape
    width = _FIRST_SKETCH
    while 2 * width <= min(m, d):
        mixtures = []
        for batch in _batches(states):
            columns = np.linalg.qr(batch @ _probes(d, width)).Q
            mixtures.append(_adjoint(columns))
            lost = (batch - columns @ (mixtures[-1] @ batch)).reshape(len(batch), -1)
            if np.vecdot(lost, lost).real.max() > tolerance**2:
                break
        else:
            return np.concatenate(mixtures)
        width *= 3
    return None


@cache
def _probes(d: int, width: int) -> np.ndarray:
    """Fixed vectors in general position. A result is checked, so it never rests on their luck."""
    return np.random.default_rng(0).standard_normal((d, 2 * width)).view(complex)


def _batches(states: np.ndarray) -> list[np.ndarray]:
    """Split into pieces that stay in the cache, and that let a failing attempt end early."""
    size = max(1, 2**14 // states[0].size)
    return [states[start : start + size] for start in range(0, len(states), size)]


def _adjoint(matrices: np.ndarray) -> np.ndarray:
    return matrices.conj().mT
