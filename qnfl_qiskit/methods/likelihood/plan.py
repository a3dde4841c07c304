"""How the `likelihood` optimizer spends its shots, and what it expects of them."""

import math
from collections.abc import Callable
from typing import NamedTuple, NoReturn

from qnfl_qiskit.backends.requests import Batch, Outlook
from qnfl_qiskit.losses.on_shots import OnShots
from qnfl_qiskit.methods.likelihood.model import require_room
from qnfl_qiskit.methods.outlook import USUAL_ERROR, expecting, unevenness, unevenness_within

_NOISE_FACTOR = 1.6
_MAX_UNEVENNESS = 2.5
_FINAL_SHARE = 0.2
_SETTINGS_FOR_A_CONTROL = 4
_DEEP_TEST = 200  # unknowns, past which a swap test is so deep that most shots meet an error
_MANY_SETTINGS, _FULL_SETTING = 120, 100


class Purchase(NamedTuple):
    """`rounds` jobs, each of so many settings of every sample and of the control, and a last job
    that measures the result."""

    rounds: int
    settings: int
    control_settings: int
    shots: int
    final_shots: int

    def batches(self, loss: OnShots) -> list[Batch]:
        rows = self.rounds * (self.settings + self.control_settings) * len(loss.data)
        fitting = Batch(self.rounds, rows, self.shots)
        if loss.measured_circuits:
            return [fitting, Batch(1, loss.measured_circuits, self.final_shots)]
        return [fitting]

    def total(self, loss: OnShots) -> int:
        return sum(batch.rows * batch.shots for batch in self.batches(loss))


def purchase(
    loss: OnShots,
    rounds: int,
    budget: int | None,
    shots: int | None,
    refuse_budget: Callable[[int], NoReturn],
    as_format_1: bool = False,
) -> Purchase:
    """Share out a budget. A run of format 1 keeps to the plan that its journal has begun."""
    samples, probing = len(loss.data), loss.probing
    unknowns = loss.data.geometry.unknowns if as_format_1 else loss.unknowns
    settings = loss.usual_settings() if probing.power == 1 else max(4, -(-4 * unknowns // samples))
    has_control = loss.is_noisy and probing.power == 1 and not as_format_1
    settings = max(settings, 2 * _SETTINGS_FOR_A_CONTROL * has_control)

    def shared(rows: int, shots: int, final_shots: int) -> Purchase:
        control = rows // (_SETTINGS_FOR_A_CONTROL + 1) if has_control else 0
        control *= control > 1
        cells = 2**loss.circuits.qubits if probing.power == 1 else 2**loss.width
        require_room(rounds * samples * rows * cells, loss.circuits.qubits)
        return Purchase(rounds, rows - control, control, shots, final_shots)

    settings += settings // _SETTINGS_FOR_A_CONTROL * has_control
    if shots is not None and budget is None:
        return shared(settings, shots, shots)
    usual = max(_default_budget(loss, unknowns), 4 * samples * settings * probing.rounds)
    if has_control and loss.measured_circuits and unknowns > _DEEP_TEST:
        usual *= 2
    budget, measured = budget or usual, loss.measured_circuits
    if has_control and not measured:  # a device's errors differ between bases, and average out
        settings = max(settings, min(_MANY_SETTINGS, budget // (samples * _FULL_SETTING)))
    final = _FINAL_SHARE * budget / (1 + has_control)
    if not loss.is_noisy:
        final = min(final, probing.final_shots * budget / usual)
    final_shots = shots or max(1, round(final / max(measured, 1)))
    per_round = (budget - final_shots * measured) // (samples * max(rounds, 1))
    each = shots or max(1, per_round // settings)
    if per_round < 2 * each:
        least = (shots or 1) * (2 * samples * max(rounds, 1) + measured)
        refuse_budget(least if shots else math.ceil(least / (1 - _FINAL_SHARE)))
    return shared(per_round // each, each, final_shots)


def outlook(loss: OnShots, shots: int, success: float) -> Outlook:
    """Foresee the error that `shots` on the samples leave, from the inputs and the noise alone."""
    probing, unknowns = loss.probing, loss.unknowns
    needed = USUAL_ERROR * probing.shots * unknowns * max(unknowns, 10) ** (probing.power - 1)
    even = needed / max(shots, 1) / max(success, 1e-3) ** 1.5
    return expecting(loss, shots, even, unevenness(loss))


def _default_budget(loss: OnShots, unknowns: int) -> int:
    """More for noise, and for inputs that weigh the known subspace's directions unevenly."""
    budget: float = loss.probing.shots * max(unknowns, 10) ** loss.probing.power
    budget *= min(unevenness_within(loss), _MAX_UNEVENNESS) * (
        _NOISE_FACTOR if loss.is_noisy else 1
    )
    return 100 * round(budget / 100)
