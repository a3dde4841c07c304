"""The isometry under which the measured outcomes are most likely."""

import math
from typing import NamedTuple

import numpy as np

from qnfl_qiskit.circuits.counts import Evidence
from qnfl_qiskit.optimize.lbfgs import lbfgs
from qnfl_qiskit.support.linalg import nearest_isometry, polar_gradient

# Without some assumed noise, every outcome that was read puts a pole into the likelihood.
_MAX_VISIBILITY = 0.98
_SEARCH_VISIBILITY = 0.5
_MAX_STARTS = 12
_MAX_STEPS = 400
# In units of log-likelihood, of which one standard error in one direction costs 0.5.
_SEARCH_GAIN, _FINAL_GAIN, _SAME_PEAK = 0.1, 0.003, 2.0


class Hypothesis(NamedTuple):
    """`visibility` is the share of shots that carry signal; `score` is the log-likelihood ratio
    against pure noise."""

    outputs: np.ndarray
    visibility: float
    score: float


def most_likely(
    evidence: Evidence,
    shape: tuple[int, int],
    rng: np.random.Generator,
    guess: np.ndarray | None = None,
) -> Hypothesis:
    """Climb from `guess` and from random starts until the highest peak has been reached twice.

    What the evidence leaves open, such as the phases between clusters, stays as random as the
    starts are.
    """
    peaks: list[Hypothesis] = []
    while len(peaks) < _MAX_STARTS:
        if guess is None or peaks:
            guess = rng.normal(size=shape) + 1j * rng.normal(size=shape)
        peaks.append(_climb(evidence, guess, _SEARCH_VISIBILITY, _SEARCH_GAIN))
        peaks.sort(key=lambda peak: -peak.score)
        if len(peaks) > 1 and peaks[0].score - peaks[1].score < _SAME_PEAK:
            break
    best = peaks[0]
    for gain in (_SEARCH_GAIN, _FINAL_GAIN):
        best = _climb(evidence, best.outputs, _best_visibility(evidence, best.outputs), gain)
    return best


def fit_error(evidence: Evidence, hypothesis: Hypothesis, unknowns: int) -> float:
    """Estimate the infidelity on the known subspace that shot noise leaves in the hypothesis.

    It is the Cramer-Rao figure, from the Fisher information of the `unknowns` real numbers that
    the inputs fix.
    """
    outputs, visibility, _ = hypothesis
    amplitudes, contrasts = _contrasts(evidence, outputs)
    weights = 2 * visibility * evidence.slopes * amplitudes / (1 + visibility * contrasts)
    weights *= np.sqrt(evidence.counts)
    scores = weights.astype(np.complex64)[:, None] * evidence.rows.conj()
    scores = scores.view(np.float32)
    coordinates = np.eye(2 * outputs.size).view(complex).reshape(-1, *outputs.shape)
    directions = along_isometries(outputs, coordinates).reshape(len(coordinates), -1).view(float)
    information = directions @ (scores.T @ scores) @ directions.T
    strengths = np.linalg.eigvalsh(information)[-unknowns:]
    return min(1.0, float(np.sum(1 / np.maximum(strengths, 1e-9))) / outputs.shape[1])


def along_isometries(outputs: np.ndarray, changes: np.ndarray) -> np.ndarray:
    """Keep the part of each change that leaves the columns of `outputs` orthonormal."""
    inside = outputs.conj().T @ changes
    return changes - outputs @ (inside + inside.conj().mT) / 2


def _climb(evidence: Evidence, start: np.ndarray, visibility: float, gain: float) -> Hypothesis:
    """Ascend over all matrices, each standing for its polar factor, while steps gain enough."""
    rows, offsets, slopes, counts = evidence
    base, tilt = 1 + visibility * offsets, visibility * slopes
    weight = 2 * counts * tilt

    def descent(x: np.ndarray) -> tuple[float, np.ndarray]:
        factors = np.linalg.svd(x.view(complex).reshape(start.shape), False)
        amplitudes = rows @ (factors.U @ factors.Vh).ravel().astype(np.complex64)
        ratios = base + tilt * (amplitudes.real**2 + amplitudes.imag**2)
        weights = (weight / ratios).astype(np.float32) * amplitudes.conj()
        gradient = polar_gradient(factors, (weights @ rows).conj().reshape(start.shape))
        return -float(counts @ np.log(ratios)), -gradient.ravel().view(float)

    values = [math.inf] * 3
    for point in lbfgs(descent, nearest_isometry(start).ravel().view(float)):
        values.append(point.value)
        if values[-4] - point.value < gain or len(values) > _MAX_STEPS:
            break
    outputs = nearest_isometry(point.x.view(complex).reshape(start.shape))
    return Hypothesis(outputs, visibility, -point.value)


def _best_visibility(evidence: Evidence, outputs: np.ndarray) -> float:
    """Bisect on the slope of the log-likelihood, which is concave in the visibility."""
    _, contrasts = _contrasts(evidence, outputs)
    low, high = 0.0, _MAX_VISIBILITY
    for _ in range(10):
        middle = (low + high) / 2
        rising = evidence.counts @ (contrasts / (1 + middle * contrasts)) > 0
        low, high = (middle, high) if rising else (low, middle)
    return high


def _contrasts(evidence: Evidence, outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    amplitudes = evidence.rows @ outputs.ravel().astype(np.complex64)
    return amplitudes, evidence.offsets + evidence.slopes * np.abs(amplitudes) ** 2
