"""The error that no number of shots would remove, as a control shows it."""

import math
from typing import NamedTuple

import numpy as np

from qnfl_qiskit.circuits.counts import Estimate
from qnfl_qiskit.circuits.lowering import LoweredCircuit
from qnfl_qiskit.data.geometry.outputs import infidelity
from qnfl_qiskit.data.geometry.subspace import Geometry
from qnfl_qiskit.losses.on_shots import Evidence
from qnfl_qiskit.methods.likelihood import isometry
from qnfl_qiskit.methods.likelihood.angles import Fit, OwnAngles
from qnfl_qiskit.methods.likelihood.checks import residuals
from qnfl_qiskit.methods.likelihood.model import Likelihood
from qnfl_qiskit.support.linalg import adjoint, nearest_isometry

_HALF_CONTROL = 8  # so many times fewer shots than the samples' go into each fit of the control
_DISCOUNT = 0.75  # standard errors, since a short control would mostly report its own noise
_LOCAL_DIRECTIONS = 12  # Pauli errors for each qubit: 3 on itself, and 9 with its neighbour


class DeviceErrors(NamedTuple):
    """What a control shows of them.

    Attributes:
        infidelity: What they add to a fit.
        miss, most_miss: How far they make true outputs seem to miss, in all directions together:
            a standard error below the reading, and one above.
        share: The part of a miss that is expected to lie in a small ansatz's own directions.
    """

    infidelity: Estimate
    miss: float = 0.0
    most_miss: float = 0.0
    share: float = 0.0

    def systematic(self, miss: float, error: float, even: float, unknowns: int) -> Estimate:
        """Return the infidelity that they leave in the samples' fit.

        `miss`, `error` and `even` are that fit's residual miss, fit error and `even_error`.
        """
        measured, stderr = self.infidelity.value, self.infidelity.stderr
        if not stderr:
            return Estimate(max(0.0, measured), 0.0)
        # The two fits may agree by chance, above all where a few faint directions hold the error.
        directions = max(1.0, unknowns * min(1.0, 1.5 * even / max(error, 1e-12)) ** 2)
        doubt = max(stderr, _HALF_CONTROL * error / math.sqrt(directions))
        # A few angles cannot average the control's noise out, but the miss has all directions to do
        # so. Its share is the variance of a normal prior for the angles' error, and `inferred` is
        # the posterior mean of that error's square. A miss beyond the control's is the ansatz's.
        prior = self.share * max(0.0, min(miss, self.most_miss))
        # The control's own error, as its two fits show it and as it may be.
        seen, noise = (each * math.sqrt(unknowns) / 2 for each in (stderr, doubt))
        weight = prior / (prior + noise)
        inferred = weight**2 * (measured + seen) + weight * noise
        # Errors that differ between settings scatter the control's fits, and the samples' too.
        scatter = min(prior, max(0.0, 2 * seen / _HALF_CONTROL - error))
        return Estimate(scatter + max(0.0, inferred, measured - _DISCOUNT * doubt), doubt)


def device_errors(
    evidence: Evidence, known: np.ndarray, geometry: Geometry, ansatz: LoweredCircuit, fit: Fit
) -> DeviceErrors:
    """Learn the known outputs as the samples' were learned, from each half of the settings.

    Shot noise moves the two fits independently, so the error that they share is the device's.
    """
    count, groups = len(evidence.settings), geometry.cluster_dimensions
    angles, fits = ansatz.num_parameters, []
    is_free = fit.kind == "free" or angles >= geometry.unknowns
    for half in (evidence.between(0, count // 2), evidence.between(count // 2, count)):
        likelihood = Likelihood(half, geometry.basis, groups)
        likelihood.fit_noise(known)
        if is_free:
            fits.append(isometry.refined(likelihood, known))
        else:
            own = OwnAngles(likelihood, ansatz, _frame(fit.outputs, known))
            fits.append(own.outputs(own.refined(fit.angles)))
    first, second = (infidelity(each, known, groups) for each in fits)
    apart = infidelity(fits[0], fits[1], groups)
    shared = 1 - math.sqrt((1 - first) * (1 - second) / max(1 - apart, 1e-9))
    stderr = apart / 2 / math.sqrt(min(geometry.unknowns, angles))
    share = 0.0 if is_free else angles / (angles + _LOCAL_DIRECTIONS * ansatz.num_qubits)
    whole = Likelihood(evidence, geometry.basis, groups)  # since a miss takes two settings to tell
    whole.fit_noise(known)
    miss = residuals(whole, known).miss
    least, most = max(0.0, miss.value - miss.stderr), miss.value + miss.stderr
    return DeviceErrors(Estimate(shared, stderr), least, most, share)


def _frame(outputs: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Return a unitary that takes these outputs to the known ones, and moves little else."""
    known = known * (np.sign(np.vdot(known, outputs)) or 1)
    span = np.linalg.qr(np.hstack([outputs, known])).Q
    same = np.eye(span.shape[1])
    turn = nearest_isometry(adjoint(span) @ known @ (adjoint(outputs) @ span) + 1e-6 * same)
    return np.eye(len(span)) + span @ (turn - same) @ adjoint(span)
