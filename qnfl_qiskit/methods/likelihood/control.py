"""The error that no number of shots would remove, as a control shows it."""

import math

import numpy as np

from qnfl_qiskit.circuits.lowering import LoweredCircuit
from qnfl_qiskit.data.geometry.subspace import Geometry
from qnfl_qiskit.losses.on_shots import Evidence
from qnfl_qiskit.methods.likelihood import isometry
from qnfl_qiskit.methods.likelihood.angles import Fit, OwnAngles
from qnfl_qiskit.methods.likelihood.checks import infidelity
from qnfl_qiskit.methods.likelihood.model import Likelihood
from qnfl_qiskit.support.linalg import adjoint, nearest_isometry


def systematic_error(
    evidence: Evidence, known: np.ndarray, geometry: Geometry, ansatz: LoweredCircuit, fit: Fit
) -> float:
    """Learn the known outputs as the samples' were learned, from each half of the settings.

    Shot noise moves the two fits independently, so the error that they share is the device's. One
    standard error is taken off, or a short control would mostly report its own noise.
    """
    count, groups = len(evidence.settings), geometry.cluster_dimensions
    fits = []
    for half in (evidence.between(0, count // 2), evidence.between(count // 2, count)):
        likelihood = Likelihood(half, geometry.basis, groups)
        likelihood.fit_noise(known)
        if fit.kind == "free" or ansatz.num_parameters >= geometry.unknowns:
            fits.append(isometry.refined(likelihood, known))
        else:
            own = OwnAngles(likelihood, ansatz, _frame(fit.outputs, known))
            fits.append(own.outputs(own.refined(fit.angles)))
    first, second = (infidelity(each, known, groups) for each in fits)
    shared = (1 - first) * (1 - second) / max(1 - infidelity(fits[0], fits[1], groups), 1e-9)
    apart = infidelity(fits[0], fits[1], groups) / 2
    stderr = apart / math.sqrt(min(geometry.unknowns, ansatz.num_parameters))
    return max(0.0, 1 - math.sqrt(shared) - stderr)


def _frame(outputs: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Return a unitary that takes these outputs to the known ones, and moves little else."""
    span = np.linalg.qr(np.hstack([outputs, known])).Q
    same = np.eye(span.shape[1])
    turn = nearest_isometry(adjoint(span) @ known @ (adjoint(outputs) @ span) + 1e-6 * same)
    return np.eye(len(span)) + span @ (turn - same) @ adjoint(span)
