"""The size limit of the `likelihood` optimizer, and how it spends its shots."""

import math
from typing import NamedTuple

import numpy as np

from qnfl_qiskit.circuits.ansatz import fixed_numbers
from qnfl_qiskit.data.training_set import TrainingSet
from qnfl_qiskit.losses.sampled import ShotLoss
from qnfl_qiskit.methods.schedule import Schedule, ShotOptions, refuse_budget
from qnfl_qiskit.optimize.monitor import StopReason
from qnfl_qiskit.support.limits import require_memory


class _Design(NamedTuple):
    """With p unknowns, the default budget is `shots * p**power`, spent in `rounds` jobs.

    Without noise, `final_shots` of them give the loss an error bar of about the fit's own error.
    """

    rounds: int
    shots: int
    power: int
    final_shots: int
    max_unknowns: int


# A whole bitstring speaks of every unknown at once, and a pass or a fail of one at a time. The
# ancilla says little far from the answer, so its probes must close in on it.
_DESIGNS = {
    "destructive-swap": _Design(1, 200, 1, 600, 255),
    "compute-uncompute": _Design(2, 70, 2, 300, 63),
    "ancilla-swap": _Design(6, 180, 2, 400, 63),
}
_BITSTRING_SETTINGS = 16
_NOISE_FACTOR = 1.6
_MAX_UNEVENNESS = 2.5
_FINAL_SHARE = 0.2


def unknowns(data: TrainingSet) -> int:
    """How many real numbers the data fix: the map on their span, less a phase a cluster."""
    geometry = data.geometry
    numbers = fixed_numbers(data.dimension, geometry.known_dimension)
    return numbers - len(geometry.cluster_dimensions)


def size_objection(data: TrainingSet, overlap: str) -> str | None:
    """Say why the data are too large for the fit, if they are."""
    limit = _DESIGNS[overlap].max_unknowns
    if unknowns(data) <= limit:
        return None
    return (
        f"These data fix {unknowns(data):,} real numbers, and with the overlap {overlap} the "
        f"likelihood optimizer fits at most {limit}."
    )


def plan_likelihood(loss: ShotLoss, options: ShotOptions) -> Schedule:
    samples, design = len(loss.data), _DESIGNS[loss.overlap]
    rounds, ending = design.rounds, StopReason.FINISHED
    if options.max_iterations is not None and options.max_iterations < rounds:
        rounds, ending = options.max_iterations, StopReason.MAX_ITERATIONS
    wanted = _BITSTRING_SETTINGS if design.power == 1 else 4 * unknowns(loss.data)
    settings = max(4, math.ceil(wanted / samples))
    if options.shots is not None and options.budget is None:
        return _checked(loss, rounds, settings, options.shots, options.shots, ending)

    usual = _default_budget(loss, design, 4 * samples * settings * design.rounds)
    budget = options.budget or usual
    final = _FINAL_SHARE * budget
    if not loss.runner.is_noisy:
        final = min(final, design.final_shots * budget / usual)
    final_shots = options.shots or max(1, round(final / loss.measured_circuits))
    per_round = (budget - final_shots * loss.measured_circuits) // (samples * max(rounds, 1))
    shots = options.shots or max(1, per_round // settings)
    if per_round < 2 * shots:
        least = (options.shots or 1) * (2 * samples * max(rounds, 1) + loss.measured_circuits)
        refuse_budget(
            budget, least if options.shots else math.ceil(least / (1 - _FINAL_SHARE)), "likelihood"
        )
    return _checked(loss, rounds, per_round // shots, shots, final_shots, ending)


def _checked(
    loss: ShotLoss, rounds: int, settings: int, shots: int, final_shots: int, ending: StopReason
) -> Schedule:
    data = loss.data
    size = data.dimension * data.geometry.known_dimension
    outcomes = 4 * size**2 if loss.overlap == "destructive-swap" else 2
    distinct = rounds * settings * len(data) * min(shots + 1, outcomes)
    require_memory(32 * size * distinct, "The likelihood fit", "Lower the budget.")
    return Schedule(rounds, rounds * settings, shots, final_shots, rounds, ending)


def _default_budget(loss: ShotLoss, design: _Design, least: int) -> int:
    """More for noise, and for inputs that weigh the known subspace's directions unevenly."""
    weights = np.concatenate([span.weights for span in loss.data.geometry.spans])
    unevenness = np.mean(2 * weights.mean() / (weights[:, None] + weights))
    budget = design.shots * max(unknowns(loss.data), 10) ** design.power
    budget *= min(unevenness, _MAX_UNEVENNESS) * (_NOISE_FACTOR if loss.runner.is_noisy else 1)
    return max(100 * round(budget / 100), least)
