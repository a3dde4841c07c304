"""What the inputs alone say of a run on shots, before any is spent."""

import numpy as np

from qnfl_qiskit import theory
from qnfl_qiskit.backends.requests import Outlook
from qnfl_qiskit.losses.on_shots import OnShots

UNEVEN = (
    "The inputs cover their span unevenly, so its faint directions hardly show in any "
    "measurement. Use equal amplitudes, or more samples."
)


def unknowns_of(loss: OnShots) -> int:
    """How many real numbers the counts have to fix."""
    return min(loss.data.geometry.unknowns, loss.ansatz.num_parameters)


def is_free(loss: OnShots) -> bool:
    """Whether the ansatz has angles enough for whatever a target does to the inputs."""
    return unknowns_of(loss) == loss.data.geometry.unknowns


def foreseen(loss: OnShots, error: float | None = None, *warnings: str) -> Outlook:
    blocks = loss.data.geometry.cluster_dimensions, loss.data.geometry.multiplicities
    risk = theory.expected_risk(loss.data.dimension, *blocks) if is_free(loss) else None
    return Outlook(error, risk, warnings, loss.preparation)


def unevenness(loss: OnShots) -> float:
    """How many times more error shot noise leaves than if all directions had equal weight."""
    if not is_free(loss):
        return 1.0
    weights, (d, k) = _weights(loss), loss.data.geometry.basis.shape
    beyond = np.mean(weights.mean() / weights)
    return float((k * unevenness_within(loss) + 2 * (d - k) * beyond) / (2 * d - k))


def unevenness_within(loss: OnShots) -> float:
    """The same for moves that stay within the outputs' span."""
    weights = _weights(loss)
    return float(np.mean(2 * weights.mean() / (weights[:, None] + weights)))


def _weights(loss: OnShots) -> np.ndarray:
    return np.concatenate([span.weights for span in loss.data.geometry.spans])
