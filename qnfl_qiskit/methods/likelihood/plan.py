"""How the `likelihood` optimizer spends its shots."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NoReturn

import numpy as np

from qnfl_qiskit.losses.sampled import SampledLoss
from qnfl_qiskit.methods.measured import Schedule
from qnfl_qiskit.optimize.monitor import StopReason
from qnfl_qiskit.support.limits import require_memory

_BITSTRING_SETTINGS = 16
_NOISE_FACTOR = 1.6
_MAX_UNEVENNESS = 2.5
_FINAL_SHARE = 0.2


def schedule_likelihood(
    loss: SampledLoss, options: Mapping[str, Any], refuse_budget: Callable[[int], NoReturn]
) -> Schedule:
    samples, probing = len(loss.data), loss.test.probing
    rounds, ending = probing.rounds, StopReason.FINISHED
    if options["max_iterations"] is not None and options["max_iterations"] < rounds:
        rounds, ending = options["max_iterations"], StopReason.MAX_ITERATIONS
    wanted = _BITSTRING_SETTINGS if probing.power == 1 else 4 * loss.data.geometry.unknowns
    settings = max(4, math.ceil(wanted / samples))
    if options["shots"] is not None and options["budget"] is None:
        return _checked(loss, rounds, settings, options["shots"], options["shots"], ending)

    usual = _default_budget(loss, 4 * samples * settings * probing.rounds)
    budget = options["budget"] or usual
    final = _FINAL_SHARE * budget
    if not loss.is_noisy:
        final = min(final, probing.final_shots * budget / usual)
    final_shots = options["shots"] or max(1, round(final / loss.measured_circuits))
    per_round = (budget - final_shots * loss.measured_circuits) // (samples * max(rounds, 1))
    shots = options["shots"] or max(1, per_round // settings)
    if per_round < 2 * shots:
        least = (options["shots"] or 1) * (2 * samples * max(rounds, 1) + loss.measured_circuits)
        refuse_budget(least if options["shots"] else math.ceil(least / (1 - _FINAL_SHARE)))
    return _checked(loss, rounds, per_round // shots, shots, final_shots, ending)


def _checked(
    loss: SampledLoss, rounds: int, settings: int, shots: int, final_shots: int, ending: StopReason
) -> Schedule:
    data = loss.data
    size = data.dimension * data.geometry.known_dimension
    outcomes = 4 * size**2 if loss.test.probing.power == 1 else 2
    distinct = rounds * settings * len(data) * min(shots + 1, outcomes)
    require_memory(32 * size * distinct, "The likelihood fit", "Lower the budget.")
    return Schedule(rounds, rounds * settings, shots, final_shots, rounds, ending)


def _default_budget(loss: SampledLoss, least: int) -> int:
    """More for noise, and for inputs that weigh the known subspace's directions unevenly."""
    weights = np.concatenate([span.weights for span in loss.data.geometry.spans])
    unevenness = np.mean(2 * weights.mean() / (weights[:, None] + weights))
    probing = loss.test.probing
    budget = probing.shots * max(loss.data.geometry.unknowns, 10) ** probing.power
    budget *= min(unevenness, _MAX_UNEVENNESS) * (_NOISE_FACTOR if loss.is_noisy else 1)
    return max(100 * round(budget / 100), least)
