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


class DeviceErrors(NamedTuple):
    """The infidelity that they add to a fit, and how far they make true outputs seem to miss."""

    infidelity: Estimate
    miss: float = 0.0


def device_errors(
    evidence: Evidence, known: np.ndarray, geometry: Geometry, ansatz: LoweredCircuit, fit: Fit
) -> DeviceErrors:
    """Learn the known outputs as the samples' were learned, from each half of the settings.

    Shot noise moves the two fits independently, so the error that they share is the device's.
    """
    count, groups = len(evidence.settings), geometry.cluster_dimensions
    fits, misses = [], []
    for half in (evidence.between(0, count // 2), evidence.between(count // 2, count)):
        likelihood = Likelihood(half, geometry.basis, groups)
        likelihood.fit_noise(known)
        misses.append(residuals(likelihood, known).miss.value)
        if fit.kind == "free" or ansatz.num_parameters >= geometry.unknowns:
            fits.append(isometry.refined(likelihood, known))
        else:
            own = OwnAngles(likelihood, ansatz, _frame(fit.outputs, known))
            fits.append(own.outputs(own.refined(fit.angles)))
    first, second = (infidelity(each, known, groups) for each in fits)
    apart = infidelity(fits[0], fits[1], groups)
    shared = 1 - math.sqrt((1 - first) * (1 - second) / max(1 - apart, 1e-9))
    stderr = apart / 2 / math.sqrt(min(geometry.unknowns, ansatz.num_parameters))
    return DeviceErrors(Estimate(shared, stderr), max(0.0, min(misses)))


def _frame(outputs: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Return a unitary that takes these outputs to the known ones, and moves little else."""
    known = known * (np.sign(np.vdot(known, outputs)) or 1)
    span = np.linalg.qr(np.hstack([outputs, known])).Q
    same = np.eye(span.shape[1])
    turn = nearest_isometry(adjoint(span) @ known @ (adjoint(outputs) @ span) + 1e-6 * same)
    return np.eye(len(span)) + span @ (turn - same) @ adjoint(span)
