"""The precision of given states, read from their digits.

Exact data can have true singular values of 1e-6, while four printed digits make false ones near
1e-4. No fixed threshold tells them apart, so ranks and overlaps are judged against the precision.
"""

import numpy as np

from qnfl_qiskit.data.states import EXACT, GivenStates

_DECIMAL_STEPS = [10.0**-digits for digits in range(2, 13)]
_USUAL_STEP = 1e-4
_SINGLE_PRECISION = 1e-7
_PARTS_READ = 8
_STATES_READ = 32


def printed_precision(states: GivenStates) -> float | None:
    """Return the step to which the states were rounded, if their norms and digits show one."""
    inexact = np.flatnonzero(np.abs(states.norms - 1) > EXACT)
    if not inexact.size:
        return None
    parts = _largest_parts(states.rows[inexact[:_STATES_READ]])
    is_single = np.array_equal(parts, parts.astype(np.float32))
    slack = _SINGLE_PRECISION if is_single else 2e-15
    error = states.norm_error
    # (1, 0.01) has two decimals, but its norm shows that it is far more precise than that.
    is_short_by_chance = len(np.unique(parts)) < _PARTS_READ
    for step in _DECIMAL_STEPS:
        if is_single and step < 10 * _SINGLE_PRECISION:
            return _SINGLE_PRECISION
        if is_short_by_chance and step > max(_USUAL_STEP, 10 * error):
            continue
        if _are_whole(parts / step, slack).all():
            return step
        if step < 5 * error and _are_whole(_in_one_decade(parts) / step, slack).all():
            return step
    return None


def hidden_precision(inputs: GivenStates, outputs: GivenStates, dimension: int) -> float:
    """Return the precision of inputs whose digits show none.

    Rounding that was normalised away makes the pairs disagree, but so does noise in the outputs,
    which must not lower a rank. So the disagreement counts only as far as the inputs bear it out.
    """
    disagreement = np.abs(_invariants(inputs, dimension) - _invariants(outputs, dimension)).max()
    error = 10 * float(disagreement)
    if error <= EXACT:
        return EXACT
    parts = _largest_parts(inputs.rows[:_STATES_READ])
    # Significant digits fit by chance more easily, so they need the stronger evidence.
    for digits, coarsest in ((_in_one_decade(parts), 2 * error), (parts, 1000 * error)):
        step = _rescaled_step(digits)
        if step is not None and step < coarsest:
            return step
    if inputs.norm_error > EXACT:
        return min(error, 5 * inputs.norm_error)
    if error <= 10 * _SINGLE_PRECISION and outputs.norm_error <= EXACT:
        return min(error, _SINGLE_PRECISION)
    return EXACT


def rank_thresholds(precision: float, rows: int, columns: int, count: int) -> np.ndarray:
    """Return what each of the first `count` singular values must exceed to be more than noise."""
    index = np.arange(count)
    return 2 * precision * (np.sqrt(rows - index) + np.sqrt(columns - index))


def _largest_parts(rows: np.ndarray) -> np.ndarray:
    parts = np.abs(rows.view(float))
    count = min(_PARTS_READ, parts.shape[1])
    return np.partition(parts, -count)[:, -count:]


def _in_one_decade(parts: np.ndarray) -> np.ndarray:
    """Scale by powers of ten, so that significant digits become decimals of the largest part."""
    decades = np.floor(np.log10(np.clip(parts, EXACT, 0.5)))
    return parts * 10 ** (decades.max() - decades)


def _are_whole(numbers: np.ndarray, relative_slack: float) -> np.ndarray:
    return np.abs(numbers - np.rint(numbers)) <= relative_slack * numbers


def _invariants(states: GivenStates, dimension: int) -> np.ndarray:
    """Numbers that neither a unitary on the system nor a state's phase can change."""
    rows, norms = states.rows, states.norms
    branches = rows.reshape(len(rows), -1, dimension)
    weights = np.sqrt(np.vecdot(branches, branches).real) / norms[:, None]
    overlaps = np.abs(np.vecdot(rows[:-1], rows[1:])) / (norms[:-1] * norms[1:])
    return np.concatenate([weights.ravel(), overlaps])


def _rescaled_step(parts: np.ndarray) -> float | None:
    """Return the decimal step of which each row, times a factor near 1, holds multiples."""
    if len(np.unique(parts)) < _PARTS_READ:
        return None  # A few values, as in basis or Bell states, fit some step by chance.
    largest = parts.max(axis=1, keepdims=True)
    for step in _DECIMAL_STEPS[1:-2]:
        # Normalising moved the largest part by a step or two at most.
        counts = np.maximum(np.rint(largest / step) + np.arange(-2, 3), 1)
        multiples = counts[:, :, None] * (parts / largest)[:, None, :]
        fits = np.all(_are_whole(multiples, 4e-15), axis=2)
        if np.any(fits, axis=1).all():
            return step
    return None
