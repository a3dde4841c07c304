"""`train`: from pairs of states to a trained dissipative network."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from qnfl_qiskit.backends.work import Confirm, Wallet
from qnfl_qiskit.dqnn.network import Network
from qnfl_qiskit.dqnn.result import Fit
from qnfl_qiskit.dqnn.setup import NetworkSetup
from qnfl_qiskit.optimize.monitor import Callback, Step
from qnfl_qiskit.options import checked_options, with_options
from qnfl_qiskit.support.seeds import Seed
from qnfl_qiskit.training.driver import run_training


@with_options("backend")
def train(
    inputs: Any,
    outputs: Any = None,
    widths: Sequence[int] | str | None = None,
    *,
    validation: Any = None,
    target: Any = None,
    seed: Seed = None,
    optimizer: str = "lbfgs",
    start: Network | str | None = None,
    tol: float | None = None,
    max_iterations: int | None = None,
    budget: int | None = None,
    uncertainty: bool = False,
    out: str | Path | None = None,
    confirm: Confirm | None = None,
    callback: Callback | None = None,
    progress: bool | None = None,
    **options: Any,
) -> Fit:
    """Train a dissipative network to turn each input into its output. Ctrl-C keeps the best one.

    Args:
        inputs: Vectors, Statevectors, circuits or density matrices; an array has a state a row.
            Or a `TrainingSet`, which brings its outputs and its target.
        outputs: A state for each input, pure or mixed.
        widths: The qubits of each layer. By default one hidden layer: as wide as the output for
            pure outputs, and wide enough for any channel for mixed ones.
        validation: `(inputs, outputs)` or a `TrainingSet`, scored at each step and not trained on.
        target: The channel or unitary behind the pairs. It serves only to report the distance.
        seed: Fixes the start and all shot noise. Without one, one is drawn and recorded.
        optimizer: `lbfgs`, or `ascent` for the paper's gradient ascent with a line search. On shots
            both train on outputs that one job has measured, and `spsa` and `adam` on swap tests.
        start: `haar`, `pass-through` (see `Network`), or a network to go on from. By default
            `haar` up to one hidden layer, and beyond it `pass-through`, which trains at any depth.
        tol: Stop when the cost is this close to 1: 1e-8 or what rounded states allow, and 1e-10 for
            mixed outputs. On shots it only judges the result, and is 0.01 or 0.001.
        max_iterations: The most steps: 10,000 for `lbfgs` and 1,000 for `ascent`.
        budget: The most shots in all, the last measurement included.
        uncertainty: Record the figures of `uncertainty` along the way.
        out: A folder for the run. Repeating the call loads it, or goes on if it was cut short.
            On real hardware there always is one, by default under `qnfl-runs`.
        confirm: Called with the plan before anything goes to real hardware; false refuses it.
        callback: Called once a step with `.step`, `.angles` and `.loss`, which is 1 - cost;
            true stops the run.
        progress: Whether to show progress; by default in terminals and notebooks.
    """
    checked_options(options, "backend")
    setup = NetworkSetup(
        inputs,
        outputs,
        {**options, "tol": tol, "max_iterations": max_iterations, "budget": budget},
        widths=widths,
        optimizer=optimizer,
        validation=validation,
        target=target,
        start=start,
        uncertainty=uncertainty,
    )

    def in_angles(step: Step) -> object:
        return callback and callback(replace(step, angles=setup.loss.network(step.angles).angles))

    # What is no function is handed on as it is, for the driver to refuse.
    watcher = in_angles if callable(callback) else callback
    return run_training(setup, out, seed, Wallet.of(options, confirm), watcher, progress)
