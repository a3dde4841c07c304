"""`train`: from pairs of states to a trained dissipative network."""

import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from qnfl_qiskit.dqnn import storage
from qnfl_qiskit.dqnn.commutators import check_diagnosable, diagnose
from qnfl_qiskit.dqnn.methods import METHODS
from qnfl_qiskit.dqnn.network import Network
from qnfl_qiskit.dqnn.pairs import Pairs, read_pairs
from qnfl_qiskit.dqnn.result import Fit
from qnfl_qiskit.dqnn.widths import check_widths, format_widths
from qnfl_qiskit.optimize.monitor import (
    Callback,
    Monitor,
    Step,
    StopReason,
    can_go_on,
    check_callback,
)
from qnfl_qiskit.storage.folders import claim_folder
from qnfl_qiskit.storage.identity import fingerprint
from qnfl_qiskit.support.errors import InputError, check_choice, check_count, check_nonnegative
from qnfl_qiskit.support.seeds import Seed, resolve_seed

DEFAULT_TOL = 1e-8

_STARTS = {"haar": Network.random, "pass-through": Network.pass_through}
# The diagnostics cost far more than a step, so their steps lie this factor apart.
_DIAGNOSIS_SPACING = 1.1


def train(
    inputs: Any,
    outputs: Any,
    widths: Sequence[int] | str | None = None,
    *,
    validation: tuple[Any, Any] | None = None,
    seed: Seed = None,
    optimizer: str = "lbfgs",
    start: Network | str | None = None,
    tol: float | None = None,
    max_iterations: int | None = None,
    uncertainty: bool = False,
    out: str | Path | None = None,
    callback: Callback | None = None,
    progress: bool | None = None,
) -> Fit:
    """Train a dissipative network to turn each input into its output. Ctrl-C keeps the best one.

    Args:
        inputs: Vectors, Statevectors, circuits or density matrices; an array has a state a row.
        outputs: A pure state for each input.
        widths: The qubits of each layer. By default one hidden layer, as wide as the output.
        validation: `(inputs, outputs)` that are scored at each step and never trained on.
        seed: Fixes the start. Without one, one is drawn and recorded.
        optimizer: `lbfgs`, or `ascent` for the paper's gradient ascent with a line search.
        start: `haar`, `pass-through` (see `Network`), or a network to go on from. By default
            `haar` up to one hidden layer, and beyond it `pass-through`, which trains at any depth.
        tol: Stop when the cost is this close to 1: 1e-8, or what rounded states allow.
        max_iterations: The most steps: 10,000 for `lbfgs` and 1,000 for `ascent`.
        uncertainty: Record the figures of `uncertainty` along the way.
        out: A folder for the run. Repeating the call loads it, or goes on if it was cut short.
        callback: Called once a step with `.step`, `.angles` and `.loss`, which is 1 - cost;
            true stops the run.
        progress: Whether to show progress; by default in terminals and notebooks.
    """
    optimizer = check_choice("optimizer", optimizer, METHODS)
    if widths is not None:
        widths = check_widths(widths)
    if start is None:
        start = "haar" if widths is None or len(widths) <= 3 else "pass-through"
    elif not isinstance(start, Network):
        start = check_choice("start", start, _STARTS)
    elif (widths := widths or start.widths) != start.widths:
        raise InputError(f"start has widths {format_widths(start.widths)}. Leave widths out.")
    training, floor = read_pairs(inputs, outputs, widths)
    widths = widths or check_widths((*training.qubits, training.qubits[1]))
    held_out = _validation_pairs(validation, widths)
    tol = max(DEFAULT_TOL, floor) if tol is None else check_nonnegative("tol", tol)
    if max_iterations is None:
        max_iterations = METHODS[optimizer].max_iterations
    max_iterations = check_count("max_iterations", max_iterations, minimum=0)
    check_callback(callback)
    if uncertainty:
        check_diagnosable(widths)

    def untrained(seed: int) -> Fit:
        network = start if isinstance(start, Network) else _STARTS[start](widths, seed)
        pairs: dict[str, Any] = {"training": training, "validation": held_out}
        return Fit(network=network, **pairs, optimizer=optimizer, tol=tol, seed=seed)

    options = (max_iterations, bool(uncertainty), callback, progress)
    if out is None:
        return _go_on(untrained(resolve_seed(seed)), *options)
    settings = {
        "widths": widths,
        "training": fingerprint(*training),
        "validation": None if held_out is None else fingerprint(*held_out),
        "optimizer": optimizer,
        "start": fingerprint(start.angles) if isinstance(start, Network) else start,
        "tol": float(f"{tol:.6g}"),
        "uncertainty": bool(uncertainty),
    }
    with claim_folder(out, storage.KIND, settings, seed) as folder:
        fit = untrained(folder.seed) if folder.results is None else storage.load_fit(folder)
        if can_go_on(fit.stop_reason, fit.history, max_iterations):
            fit = _go_on(fit, *options)
            storage.save_fit(folder, fit)
        return fit


def _validation_pairs(validation: Any, widths: Sequence[int]) -> Pairs | None:
    if validation is None:
        return None
    if not isinstance(validation, tuple | list) or len(validation) != 2:
        raise InputError("validation must be the two lists of states, as (inputs, outputs).")
    return read_pairs(validation[0], validation[1], widths, "validation ")[0]


def _go_on(
    fit: Fit,
    max_iterations: int,
    uncertainty: bool,
    callback: Callback | None,
    progress: bool | None,
) -> Fit:
    """Return the fit after more steps. Its last step so far is taken again, as the new start."""
    began = time.perf_counter()
    method = METHODS[fit.optimizer](fit.network, fit.training.moments())
    held_out = None if fit.validation is None else fit.validation.moments()
    validation_history = fit.validation_history[:-1]
    diagnoses = {int(row["step"]): row for row in fit.uncertainty}

    def diagnose_at(step: int, network: Network) -> None:
        diagnoses[step] = {"step": step, **diagnose(network, fit.training).as_dict()}

    def report(step: Step) -> object:
        if uncertainty and step.step >= _DIAGNOSIS_SPACING * max(diagnoses, default=0):
            diagnose_at(step.step, method.network_at(step.angles))
        return callback and callback(replace(step, angles=method.network_at(step.angles).angles))

    monitor = Monitor(
        method.start, tol=fit.tol, max_iterations=max_iterations, callback=report, progress=progress
    )
    monitor.history = [1 - cost for cost in fit.history[:-1]]
    with monitor:
        for point in method.steps():
            if held_out is not None:
                validation_history.append(method.chain.cost(held_out))
            monitor.record(point.x, max(point.value, 0))
        monitor.stop_reason = StopReason.MINIMUM
    network = method.network_at(monitor.angles)
    last = len(monitor.history) - 1
    if uncertainty and last not in diagnoses and monitor.stop_reason != StopReason.INTERRUPTED:
        diagnose_at(last, network)
    return replace(
        fit,
        network=network,
        history=[1 - loss for loss in monitor.history],
        validation_history=validation_history[: last + 1],
        uncertainty=list(diagnoses.values()),
        stop_reason=monitor.stop_reason,
        evaluations=fit.evaluations + method.evaluations,
        seconds=fit.seconds + time.perf_counter() - began,
    )
