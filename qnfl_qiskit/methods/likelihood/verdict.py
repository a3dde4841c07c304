"""Whether a fit to the counts can be trusted, and if not, why."""

from typing import NamedTuple

from qnfl_qiskit.analysis.directions import ansatz_directions, fixed_directions
from qnfl_qiskit.circuits.counts import Estimate
from qnfl_qiskit.data.geometry.outputs import infidelity
from qnfl_qiskit.losses.objective import NOISE_REMARK, Measurement
from qnfl_qiskit.losses.on_shots import OnShots
from qnfl_qiskit.methods.likelihood.angles import FEW_INPUTS, Fit, OwnAngles
from qnfl_qiskit.methods.likelihood.checks import (
    MOST_MISS,
    even_error,
    isometry_error,
    residuals,
)
from qnfl_qiskit.methods.likelihood.control import DeviceErrors
from qnfl_qiskit.methods.likelihood.fit import fit_error
from qnfl_qiskit.methods.likelihood.model import Likelihood
from qnfl_qiskit.methods.outlook import TRUSTED_ERROR, UNEVEN, shots_needed, unevenness

_FAINT = 0.15  # the visibility below which more shots are no remedy
_NOTABLE = 1e-3
_ABSURD = 0.4
_BLUR = 1.5  # times the miss that the device's errors give a control
_REFIT = (
    "The ansatz is too shallow, or the fit ended in a local minimum. The counts are kept: refit "
    "tries another seed, more layers or another ansatz without a new shot."
)


class Verdict(NamedTuple):
    """`faults` each say why the run has not converged, and `notes` what else to know."""

    fit_error: float
    systematic_error: float | None
    misfit: float
    miss: Estimate
    faults: list[str]
    notes: list[str]

    def beside(self, measured: Measurement) -> "Verdict":
        """Hold it against a measurement that played no part in the fit."""
        if self.faults and not measured.resolves and measured.signal < _FAINT:
            return self._replace(faults=[f"Not converged. {NOISE_REMARK}"])
        if self.faults or measured.excess <= 2 * TRUSTED_ERROR + 4 * measured.stderr:
            return self
        fault = f"Not converged: the loss lies well above the noise floor. {_REFIT}"
        return self._replace(faults=[fault])


def judge(
    likelihood: Likelihood,
    loss: OnShots,
    fit: Fit,
    errors: DeviceErrors | None,
) -> Verdict:
    likelihood.fit_noise(fit.outputs, 1 if fit.kind == "free" else 2)
    left, error = residuals(likelihood, fit.outputs), fit_error(likelihood, loss.ansatz, fit)
    unknowns = min(likelihood.unknowns, len(fit.angles))
    even = even_error(likelihood, unknowns)
    faults: list[str] = []
    notes: list[str] = []
    systematic, blur = None, 0.0
    if errors is not None:
        found = errors.systematic(left.miss.value, error, even, unknowns)
        systematic, blur = found.value, _BLUR * errors.miss
        if systematic > max(2 * error, _NOTABLE, 2 * found.stderr):
            if systematic + error > TRUSTED_ERROR:
                faults.append(f"Not converged: the {_device_remark(systematic)}")
            else:
                notes.append(f"The {_device_remark(systematic)}")
    # The fit has taken up the part of the residuals that is its own error.
    miss = max(0.0, left.miss.value + 2 * min(error, even))
    is_missed = left.miss.value - blur > MOST_MISS + 3 * left.miss.stderr
    if is_missed or left.misfits or _is_short(likelihood, fit, blur):
        miss = miss if fit.free is None else likelihood.pairs_with(fit.free).loss(fit.outputs)
        # The device's errors spoil the fit too, and are the cause unless it misses by more.
        if not faults or miss > 3 * (systematic or 0):
            faults.append(_cause_of_miss(likelihood, fit))
    elif error > TRUSTED_ERROR:
        faults.append(_cause_of_error(likelihood, fit, error, even, unevenness(loss)))
    elif _is_ambiguous(likelihood, loss, fit, 4 * even):
        faults.append(
            "Not converged: distant angles of this ansatz fit the counts as well, so the result "
            "may be far from the target. More shots would not help. Add a random sample."
        )
    loss_told = Estimate(min(miss, 1.0), left.miss.stderr)
    return Verdict(error, systematic, max(0.0, left.misfit.value), loss_told, faults, notes)


def _device_remark(systematic: float) -> str:
    remark = (
        f"device's own errors move the result by an infidelity of about {systematic:.1g}, "
        "which more shots would not lower. Use gate twirling, or shorter circuits."
    )
    if systematic > _ABSURD:
        return f"{remark} If you supplied the counts, check their bit order first."
    return remark


def _is_ambiguous(likelihood: Likelihood, loss: OnShots, fit: Fit, error: float) -> bool:
    """Where the data fix all directions, nothing else would warn of this."""
    geometry, ansatz = loss.data.geometry, loss.ansatz
    if fit.kind != "own" or geometry.known_dimension > FEW_INPUTS:
        return False
    is_fixed = fixed_directions(ansatz, geometry) == ansatz_directions(ansatz)
    return is_fixed and OwnAngles(likelihood, ansatz).has_rival(fit.angles, error)


def _is_short(likelihood: Likelihood, fit: Fit, blur: float) -> bool:
    """Whether the ansatz stays far from the free fit. For a large one, faint directions count."""
    if fit.kind == "free" or fit.free is None:
        return False
    if len(fit.angles) < likelihood.unknowns:
        distance = likelihood.pairs_with(fit.free).loss(fit.outputs)
        return distance > MOST_MISS + 2 * blur + 10 * even_error(likelihood, likelihood.unknowns)
    distance = infidelity(fit.outputs, fit.free, likelihood.groups)
    return distance > MOST_MISS + 3 * isometry_error(likelihood, fit.free)


def _cause_of_miss(likelihood: Likelihood, fit: Fit) -> str:
    if fit.free is not None:
        likelihood.fit_noise(fit.free)
        if not residuals(likelihood, fit.free).are_small:
            return (
                "Not converged: no unitary explains the counts. The pairs may be noisy, the "
                "device's noise may be far from random, or the counts may be of other circuits."
            )
    return f"Not converged: the counts rule out this circuit. {_REFIT}"


def _cause_of_error(
    likelihood: Likelihood, fit: Fit, error: float, even: float, uneven: float
) -> str:
    needed = shots_needed(1.4 * likelihood.shots, error)
    remedy = f"Repeat the run on its folder with a budget of about {needed:,} shots."
    if likelihood.visibility < _FAINT:
        remedy = NOISE_REMARK
    elif fit.kind == "free" and uneven > 4:
        remedy = f"{UNEVEN} Or: {remedy[0].lower()}{remedy[1:]}" if error < 1 else UNEVEN
    elif fit.kind != "free" and error > 10 * even:
        remedy = "These inputs hardly feel some of the ansatz's angles. Add a random sample."
    return (
        f"Not converged: {round(likelihood.shots):,} shots on the samples were too few to trust "
        f"the fit. They leave an infidelity of about {error:.2f}, even where the loss is "
        f"small. {remedy}"
    )
