"""What the inputs alone say of a run on shots, before any is spent."""

import numpy as np

from qnfl_qiskit import theory
from qnfl_qiskit.backends.requests import Outlook
from qnfl_qiskit.losses.measured import MeasuredLoss

TRUSTED_ERROR = 0.03
USUAL_ERROR = 0.003  # that a default budget leaves without noise
UNEVEN = (
    "The inputs cover their span unevenly, so its faint directions hardly show in any "
    "measurement. Use equal amplitudes, or more samples."
)

_GOOD_ERROR = 0.01


def rough(shots: float) -> int:
    return int(float(f"{shots:.2g}"))


def shots_needed(shots: float, error: float) -> int:
    """About how many shots would give a good fit, where so many leave this error."""
    return rough(shots * error / _GOOD_ERROR)


def foreseen(loss: MeasuredLoss, error: float | None = None, *warnings: str) -> Outlook:
    blocks = loss.data.geometry.cluster_dimensions, loss.data.geometry.multiplicities
    risk = theory.expected_risk(loss.data.dimension, *blocks) if loss.is_free else None
    return Outlook(error, risk, warnings, loss.preparation)


def expecting(loss: MeasuredLoss, shots: int, even: float, uneven: float = 1.0) -> Outlook:
    """Foresee a fit whose error is `even`, times `uneven` for the inputs' faint directions."""
    if (error := min(1.0, even * uneven)) <= TRUSTED_ERROR:
        return foreseen(loss, error)
    remedy = f"It needs a budget of about {shots_needed(shots, even):,} shots."
    warning = (
        f"This run is unlikely to converge: expect an infidelity of about {error:.1g} on the "
        f"inputs' span. {UNEVEN if error > 3 * even else remedy}"
    )
    return foreseen(loss, error, warning)


def unevenness(loss: MeasuredLoss) -> float:
    """How many times more error shot noise leaves than if all directions had equal weight."""
    if not loss.is_free:
        return 1.0
    weights, (d, k) = _weights(loss), loss.data.geometry.basis.shape
    beyond = np.mean(weights.mean() / weights)
    return float((k * unevenness_within(loss) + 2 * (d - k) * beyond) / (2 * d - k))


def unevenness_within(loss: MeasuredLoss) -> float:
    """The same for moves that stay within the outputs' span."""
    weights = _weights(loss)
    return float(np.mean(2 * weights.mean() / (weights[:, None] + weights)))


def _weights(loss: MeasuredLoss) -> np.ndarray:
    return np.concatenate([span.weights for span in loss.data.geometry.spans])
