"""The free fit: the isometry on the known subspace under which the counts are most likely."""

import math
from collections.abc import Callable

import numpy as np

from qnfl_qiskit.data.haar import haar_isometries, haar_states
from qnfl_qiskit.methods.likelihood.checks import residuals
from qnfl_qiskit.methods.likelihood.model import Block, Likelihood
from qnfl_qiskit.optimize.isometries import at_polar_factor
from qnfl_qiskit.optimize.lbfgs import Iterate, lbfgs
from qnfl_qiskit.support.linalg import nearest_isometry

_MAX_STARTS = 12
_MAX_STEPS = 400
_POWER_STEPS = 12
_ALIGNING_STEPS = 10
# In units of log-likelihood for each unknown. To gain 0.5 is to halve the error.
SEARCH_GAIN, FINAL_GAIN = 0.03, 0.002
SAME_PEAK = 2.0


def most_likely(
    likelihood: Likelihood, rng: np.random.Generator, guess: np.ndarray | None = None
) -> np.ndarray:
    """Climb from starts until one explains the counts, or the highest peak was reached twice.

    What the counts leave open, such as the phases between clusters, stays as random as the starts
    are. The likelihood is left with the noise that fits.
    """
    d, k = likelihood.basis.shape
    peaks: list[tuple[float, np.ndarray]] = []
    for number in range(_MAX_STARTS):
        if guess is None or number:
            is_spectral = number % 2 == (guess is not None)
            start = _spectral(likelihood, rng) if is_spectral else haar_isometries(1, d, k, rng)[0]
        else:
            start = guess
        likelihood.soften()
        peaks.append(_climb(likelihood, start, SEARCH_GAIN))
        peaks.sort(key=lambda peak: -peak[0])
        likelihood.fit_noise(peaks[0][1])
        if number and peaks[0][0] - peaks[1][0] < SAME_PEAK + SEARCH_GAIN * likelihood.unknowns:
            break
        if likelihood.samples == 1 and _is_surely_right(likelihood, peaks[0][1]):
            break
    return refined(likelihood, peaks[0][1])


def refined(likelihood: Likelihood, outputs: np.ndarray) -> np.ndarray:
    """Fit the outputs and the noise in turn, from outputs that are near the peak."""
    outputs = _climb(likelihood, outputs, SEARCH_GAIN)[1]
    likelihood.fit_noise(outputs)
    return _climb(likelihood, outputs, FINAL_GAIN)[1]


def ascend(
    descent: Callable[[np.ndarray], tuple[float, np.ndarray]], start: np.ndarray, gain: float
) -> Iterate:
    """Descend minus the log-likelihood while three steps together gain this much."""
    values = [math.inf] * 3
    # The likelihood is summed in float32, and a line search would go on hunting in its rounding.
    for point in lbfgs(descent, start, resolution=gain / 100):
        values.append(point.value)
        if values[-4] - point.value < gain or len(values) > _MAX_STEPS:
            break
    return point


def _climb(likelihood: Likelihood, start: np.ndarray, gain: float) -> tuple[float, np.ndarray]:
    """Ascend over all matrices, each standing for its polar factor."""
    # The first step of L-BFGS has length 1, and this is about as far as shot noise moves the peak.
    unit = min(1.0, math.sqrt(likelihood.unknowns * start.shape[1] / likelihood.shots))

    def matrix(x: np.ndarray) -> np.ndarray:
        return start + unit * x.view(complex).reshape(start.shape)

    def descent(x: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = at_polar_factor(likelihood, matrix(x))
        return -value, -unit * gradient

    end = ascend(descent, np.zeros(2 * start.size), gain * min(likelihood.unknowns, 2000))
    return -end.value, nearest_isometry(matrix(end.x))


def _is_surely_right(likelihood: Likelihood, outputs: np.ndarray) -> bool:
    if not likelihood.blocks[0].model.read_bits:  # passes and fails are too few to tell
        return False
    left = residuals(likelihood, outputs)
    return left.are_small and left.misfit.stderr < 0.05


def _spectral(likelihood: Likelihood, rng: np.random.Generator) -> np.ndarray:
    """Guess each output state alone, and then the phases under which one isometry gives all."""
    guesses = np.concatenate([b.to_outputs(_top_states(b, rng)) for b in likelihood.blocks])
    outputs = nearest_isometry(guesses.sum(axis=0))
    for _ in range(_ALIGNING_STEPS if len(guesses) > 1 else 0):
        phases = np.sign(np.tensordot(guesses.conj(), outputs, 2))
        outputs = nearest_isometry(np.tensordot(phases, guesses, 1))
    return outputs


def _top_states(block: Block, rng: np.random.Generator) -> np.ndarray:
    """The top eigenvector of the sum of the projectors on all outcomes that were read."""
    model = block.model
    weights = model.by_squares(block.counts / model.by_chance - 0.9 * block.shots)
    samples, _, references = block.coordinates.shape
    states = haar_states(samples, block.dimension * references, rng)
    for _ in range(_POWER_STEPS):
        states = (
            block.by_sample(model.pull_back(weights * block.amplitudes(states))) + 1e-9 * states
        )
        states /= np.linalg.norm(states, axis=1, keepdims=True)
    return states
