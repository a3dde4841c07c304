"""What the counts say of a fit: its error from shot noise, and whether it explains them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from qnfl_qiskit.circuits.counts import Estimate
from qnfl_qiskit.methods.likelihood.model import Block, Likelihood
from qnfl_qiskit.support.linalg import adjoint

# Of outcomes times directions: in the whole Fisher information, and held at once.
_MOST_ENTRIES, _ENTRIES_AT_ONCE = 3e6, 1e5
_FEWEST_DIRECTIONS, _MOST_DIRECTIONS = 16, 300
_UNFIXED = 1e-10

# A device's noise is not quite the model's, and passes for about a third of these.
MOST_MISS, MOST_MISFIT = 0.02, 0.2


class Residuals(NamedTuple):
    """What a fit leaves of the counts, beyond shot noise.

    Attributes:
        miss: The mean infidelity with the states that the counts point to, to within a factor
            of about 2.
        misfit: The share of the counts' departure from pure noise that is left unexplained.
    """

    miss: Estimate
    misfit: Estimate

    @property
    def misses(self) -> bool:
        return self.miss.value > MOST_MISS + 3 * self.miss.stderr

    @property
    def misfits(self) -> bool:
        return self.misfit.value > MOST_MISFIT + 3 * self.misfit.stderr

    @property
    def are_small(self) -> bool:
        return not (self.misses or self.misfits)


def residuals(likelihood: Likelihood, outputs: np.ndarray) -> Residuals:
    """Both figures multiply independent shots, so that shot noise leaves no bias in them."""
    misses: list[float] = []
    variances: list[float] = []
    unexplained, explained = [], []
    for block in likelihood.blocks:
        states = block.states(outputs)
        amplitudes = block.amplitudes(states)
        predicted = block.predicted(amplitudes)
        values, spreads = _misses(block, states, amplitudes, predicted)
        misses, variances = [*misses, *values], [*variances, *spreads]
        counts, shots = block.counts.astype(float), block.shots[:, 0].astype(float)
        pairs = np.vecdot(counts, counts - 1) / np.maximum(shots - 1, 1)
        left = pairs - np.vecdot(predicted, 2 * counts - shots[:, None] * predicted)
        signal = predicted - block.model.by_chance
        unexplained += [*left[shots > 1]]
        explained += [*(shots * np.vecdot(signal, signal))[shots > 1]]
    miss = Estimate(float(np.mean(misses)), math.sqrt(sum(variances)) / len(misses))
    if len(unexplained) < 2:
        return Residuals(miss, Estimate(0.0, 1.0))
    left, spread = sum(unexplained), np.std(unexplained, ddof=1) * math.sqrt(len(unexplained))
    whole = max(left, 0.0) + sum(explained) + 1e-30
    return Residuals(miss, Estimate(float(left / whole), float(spread / whole)))


def _misses(
    block: Block, states: np.ndarray, amplitudes: np.ndarray, predicted: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A score test: the gradient in each state, over the curvature, is the way to the true one."""
    own = states[block.owners]
    rows = block.pull_back(amplitudes, block.counts / predicted - block.shots)
    rows = rows - own * np.vecdot(own, rows)[:, None]
    shots = block.by_sample(block.shots[:, 0].astype(float))
    apart = 1 - block.by_sample(block.shots[:, 0].astype(float) ** 2) / shots**2
    total, squares = block.by_sample(rows), block.by_sample(np.vecdot(rows, rows).real)

    rng = np.random.default_rng(0)
    count = math.ceil(32 / states.size)
    moves = _complex_normal((count, *states.shape), rng)
    moves -= states * np.vecdot(states, moves)[..., None]
    moves /= np.linalg.norm(moves, axis=-1, keepdims=True)
    changes = block.changes(amplitudes, moves)
    per_shot = np.sum(changes**2 * (block.shots / predicted), dtype=float) / count / shots.sum()
    scale = np.maximum(apart, 1e-9) * np.maximum(per_shot * shots, 1e-9) ** 2
    variances = (squares / scale) ** 2 * apart / (states.shape[1] - 1)
    return (np.vecdot(total, total).real - squares) / scale, variances


def isometry_error(likelihood: Likelihood, outputs: np.ndarray) -> float:
    """Return the infidelity on the known subspace that shot noise leaves in a free fit."""
    (d, k), total = outputs.shape, likelihood.unknowns
    count = _affordable(likelihood)
    coverage = sum((b.coordinates @ adjoint(b.coordinates)).sum(0) for b in likelihood.blocks)
    weights, axes = np.linalg.eigh(coverage)
    weights = weights.clip(1e-14)
    # Random moves that the inputs feel about equally, so that a few can stand for all.
    drawn = _complex_normal((min(count, total + 4), d, k), np.random.default_rng(0))
    turned = outputs @ axes
    within = adjoint(turned) @ drawn
    twist = (within - adjoint(within)) / np.sqrt(2 * (weights[:, None] + weights))
    moves = (turned @ twist + (drawn - turned @ within) / np.sqrt(weights)) @ adjoint(axes)
    errors = _without_phases(moves, outputs, likelihood.groups)
    return _cramer_rao(likelihood, outputs, moves, errors, total)


def angle_error(
    likelihood: Likelihood,
    outputs: np.ndarray,
    jacobian: np.ndarray,
    anywhere: tuple[np.ndarray, np.ndarray],
) -> float:
    """Return the infidelity that shot noise leaves in a fit of angles, in the directions it fixes.

    `anywhere` holds the outputs and the Jacobian on random inputs, where the error is taken.
    """
    errors = _without_phases(anywhere[1], anywhere[0], [anywhere[0].shape[1]])
    return _cramer_rao(likelihood, outputs, jacobian, errors, None)


def whitening(
    likelihood: Likelihood, outputs: np.ndarray, moves: np.ndarray, damping: float = 0.0
) -> np.ndarray:
    """Return mixtures of the moves, as rows, that are orthonormal as the samples feel them."""
    metric = np.zeros((len(moves), len(moves)))
    for block in likelihood.blocks:
        states, moved = block.states(outputs), block.states(moves)
        moved -= states * np.vecdot(states, moved)[..., None]
        flat = moved.reshape(len(moves), -1).view(float)
        metric += flat @ flat.T / likelihood.samples
    sizes, axes = np.linalg.eigh(metric)
    is_fixed = sizes > _UNFIXED * max(sizes[-1], 1e-6)
    return (axes[:, is_fixed] / np.sqrt(sizes[is_fixed] + damping * sizes[-1])).T


def even_error(likelihood: Likelihood, unknowns: int) -> float:
    """About what shot noise leaves in so many unknowns, if the counts tell of all alike."""
    return unknowns / (2 * likelihood.shots * max(likelihood.visibility, 0.01) ** 2)


def _cramer_rao(
    likelihood: Likelihood,
    outputs: np.ndarray,
    moves: np.ndarray,
    errors: np.ndarray,
    directions: int | None,
) -> float:
    """Sum the squared errors of the moves, weighted by the inverse of the Fisher information.

    The moves may be a random few of so many `directions`. Where they are too many to afford, a few
    stand for them: after whitening, the information is about the same in all.
    """
    mixtures = whitening(likelihood, outputs, moves)
    if not len(mixtures):
        return 0.0
    errors = mixtures @ errors
    gram = errors @ errors.T * ((directions or len(mixtures)) / len(mixtures))
    if (count := _affordable(likelihood)) < len(mixtures):
        drawn = np.random.default_rng(0).normal(size=(len(mixtures), count))
        mixtures, gram = np.linalg.qr(drawn).Q.T @ mixtures, np.eye(count) * gram.trace() / count
    information = _information(likelihood, outputs, np.tensordot(mixtures, moves, 1))
    return min(1.0, float(np.linalg.solve(information + 1e-6 * np.eye(len(gram)), gram).trace()))


def _information(likelihood: Likelihood, outputs: np.ndarray, moves: np.ndarray) -> np.ndarray:
    information = np.zeros((len(moves), len(moves)))
    for block in likelihood.blocks:
        amplitudes = block.amplitudes(block.states(outputs))
        root = np.sqrt(block.shots / block.predicted(amplitudes))
        scores = np.empty((len(moves), *root.shape), np.float32)
        step = math.ceil(_ENTRIES_AT_ONCE / root.size)
        for first in range(0, len(moves), step):
            changes = block.changes(amplitudes, block.states(moves[first : first + step]))
            np.multiply(root, changes, out=scores[first : first + step])
        scores = scores.reshape(len(moves), -1)
        information += scores @ scores.T
    return information


def _affordable(likelihood: Likelihood) -> int:
    return int(np.clip(_MOST_ENTRIES / likelihood.cells, _FEWEST_DIRECTIONS, _MOST_DIRECTIONS))


def _without_phases(moves: np.ndarray, outputs: np.ndarray, groups: Sequence[int]) -> np.ndarray:
    """Return each move as real numbers, whose squares sum to the infidelity that it causes."""
    turning = np.add.reduceat(np.vecdot(outputs.T, moves.mT), np.cumsum(groups) - groups, axis=1)
    moves = moves - (turning / groups).repeat(groups, axis=1)[:, None] * outputs
    return np.ascontiguousarray(moves).reshape(len(moves), -1).view(float) / outputs.shape[1] ** 0.5


def _complex_normal(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    return rng.normal(size=(*shape, 2)).view(complex)[..., 0]
