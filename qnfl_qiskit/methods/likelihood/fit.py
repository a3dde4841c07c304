"""From the counts to an ansatz's angles: through the free fit, or by their own likelihood."""

from collections.abc import Iterable
from itertools import chain

import numpy as np

from qnfl_qiskit.circuits.ansatz import starting_angles
from qnfl_qiskit.circuits.lowering import LoweredCircuit
from qnfl_qiskit.engine.choice import engine_for
from qnfl_qiskit.engine.column_fit import fit_columns
from qnfl_qiskit.methods.likelihood import isometry
from qnfl_qiskit.methods.likelihood.angles import Fit, OwnAngles
from qnfl_qiskit.methods.likelihood.checks import isometry_error
from qnfl_qiskit.methods.likelihood.model import Likelihood

_ANSATZ_STARTS = 4
_SHOTS_FOR_A_FREE_FIT = 3  # for each unknown
_MOST_ANGLES = 2000  # past which no Jacobian is formed


def fit_angles(
    likelihood: Likelihood,
    ansatz: LoweredCircuit,
    start: np.ndarray,
    rng: np.random.Generator,
    guess: np.ndarray | None = None,
) -> Fit:
    """Fit the ansatz to the counts. `guess` is an earlier free fit."""
    is_small = ansatz.num_parameters < min(likelihood.unknowns, _MOST_ANGLES)
    free = None
    if not is_small or likelihood.shots >= _SHOTS_FOR_A_FREE_FIT * likelihood.unknowns:
        free = isometry.most_likely(likelihood, rng, guess)
    if free is not None and not is_small:
        others = (starting_angles(ansatz, rng) for _ in range(_ANSATZ_STARTS - 1))
        fit = _reach(likelihood, ansatz, free, chain([start], others))
        if fit.kind == "free" or ansatz.num_parameters > _MOST_ANGLES:
            return fit
        start = fit.angles
    return OwnAngles(likelihood, ansatz).search(free, start, rng)


def improved(likelihood: Likelihood, ansatz: LoweredCircuit, fit: Fit) -> Fit:
    """Move a fit to the peak of a likelihood that has some more counts."""
    likelihood.fit_noise(fit.outputs, 3)
    if fit.kind == "free" and fit.free is not None:
        return _reach(likelihood, ansatz, isometry.refined(likelihood, fit.free), [fit.angles])
    if fit.kind == "own":
        own = OwnAngles(likelihood, ansatz)
        return fit._replace(angles=(angles := own.refined(fit.angles)), outputs=own.outputs(angles))
    return fit


def fit_error(likelihood: Likelihood, ansatz: LoweredCircuit, fit: Fit) -> float:
    """Return the infidelity that shot noise leaves in a fit: its Cramer-Rao figure."""
    if fit.free is not None and (fit.kind == "free" or ansatz.num_parameters > _MOST_ANGLES):
        return isometry_error(likelihood, fit.free)
    return OwnAngles(likelihood, ansatz).error(fit.angles)


def _reach(
    likelihood: Likelihood, ansatz: LoweredCircuit, free: np.ndarray, starts: Iterable[np.ndarray]
) -> Fit:
    tol, ends = min(1e-5, likelihood.unknowns / likelihood.shots / 200), []
    for start in starts:
        ends.append(fit_columns(ansatz, likelihood.basis, free, start, tol, likelihood.groups))
        if ends[-1][1] <= tol:
            break
    angles, distance = min(ends, key=lambda end: end[1])
    outputs = engine_for(ansatz, likelihood.basis).apply(angles).output
    return Fit(angles, outputs, free, "free" if distance <= 10 * tol else "short", len(ends))
