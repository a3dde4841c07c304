"""The risk, estimated from pairs that training has not seen."""

import math
from typing import NamedTuple

import numpy as np

from qnfl_qiskit.data.training_set import TrainingSet

_TWO_SIGMA = 0.97725


class HeldOut(NamedTuple):
    """The risk is None where the inputs are not random, and its error also from a single sample."""

    loss: float
    risk: float | None = None
    stderr: float | None = None
    repeated: int = 0


def held_out(validation: TrainingSet, training: TrainingSet, unitary: np.ndarray) -> HeldOut:
    """Leave out the pairs that training has seen, unless they are all that there is."""
    seen = set(_marks(training))
    is_new = np.array([mark not in seen for mark in _marks(validation)])
    if is_new.all() or not is_new.any():
        return _estimate(validation, training, unitary)
    return _estimate(validation[is_new], training, unitary)._replace(repeated=int(sum(~is_new)))


def _marks(data: TrainingSet) -> list[bytes]:
    """Equal inputs get equal marks, whatever their phases."""
    states = data.input_states
    probes = np.random.default_rng(0).normal(size=(states.shape[1], 6)).view(complex)
    seen = states @ probes
    marks = np.abs(seen) if states.ndim == 2 else np.sqrt(np.abs(np.vecdot(probes.T, seen.mT)))
    return [row.tobytes() for row in marks.round(6)]


def _estimate(validation: TrainingSet, training: TrainingSet, unitary: np.ndarray) -> HeldOut:
    """Two error bars cover the true risk in about 95% of cases, also for few samples."""
    d, losses = validation.dimension, validation.losses_of(unitary)
    loss, inputs = float(losses.mean()), validation.input_matrices
    if not validation.has_phases:
        return HeldOut(loss)
    reduced = inputs.conj().mT @ inputs
    purities = np.sum(np.abs(reduced) ** 2, axis=(1, 2))
    # Over Haar-random Schmidt bases, an input's mean loss is the risk times (d - purity) / (d - 1).
    risks = losses * (d - 1) / (d - purities)
    if (is_whole := purities < (1 + 1e-9) / d).any():  # maximally entangled, so nothing is random
        return HeldOut(loss, float(risks[is_whole].mean()), 0.0)
    if not _are_random(validation, training):
        return HeldOut(loss)
    if d > 2 and validation.has_product_inputs:
        return from_product_losses(losses, d)
    return _from_risks(loss, risks)


def from_product_losses(losses: np.ndarray, d: int) -> HeldOut:
    """Random product states see an error on w qubits with the weight 1 - 3^-w, from 2/3 to 1."""
    return _from_risks(float(losses.mean()), losses * (d / (d + 1) * 1.25), 0.2 / 2)


def _from_risks(loss: float, risks: np.ndarray, doubt: float = 0.0) -> HeldOut:
    from scipy.special import stdtrit

    risk, count = float(risks.mean()), len(risks)
    if count == 1:
        return HeldOut(loss, risk)
    # Losses are skewed, so their spread is known about as well as from half as many normal ones.
    scatter = (
        stdtrit(max(1, (count - 1) / 2), _TWO_SIGMA) / 2 * risks.std(ddof=1) / math.sqrt(count)
    )
    return HeldOut(loss, risk, math.hypot(scatter, doubt * risk))


def _are_random(validation: TrainingSet, training: TrainingSet) -> bool:
    """Notice inputs that keep to a sector, repeat the training's, or are orthogonal by design."""
    own, seen, d = validation.geometry, training.geometry, validation.dimension
    noise = 100 * max(validation.precision, training.precision, 1e-11)
    weights = np.linalg.norm(validation.input_matrices, axis=2)
    spanned = np.linalg.matrix_rank(np.hstack([own.basis, seen.basis]), min(noise, 1e-2))
    return (
        weights.min() > 1e-12
        and len(own.cluster_dimensions) == 1
        and own.known_dimension == min(d, sum(own.ranks))
        and spanned == min(d, own.known_dimension + seen.known_dimension)
        and np.abs(seen.basis.conj().T @ own.basis).max() > min(noise, 1e-3)
    )
