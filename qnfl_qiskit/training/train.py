"""`train`: from a training set to a trained circuit, on any backend."""

import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike
from qiskit import QuantumCircuit

from qnfl_qiskit.backends.registry import resolve_backend
from qnfl_qiskit.data.training_set import TrainingSet
from qnfl_qiskit.engine.cpu import sweep_work
from qnfl_qiskit.optimize.adam import PROTOCOL_STEPS
from qnfl_qiskit.optimize.monitor import Callback, Monitor, StopReason
from qnfl_qiskit.support.errors import InputError, check_count, check_nonnegative, notify
from qnfl_qiskit.support.folders import claim_folder, fingerprint
from qnfl_qiskit.support.seeds import Seed, resolve_seed, stream
from qnfl_qiskit.training import run_folder
from qnfl_qiskit.training.choices import (
    Model,
    choose_model,
    choose_optimizer,
    default_start,
    optimizer_identity,
    optimizer_name,
)
from qnfl_qiskit.training.exact_methods import train_exactly
from qnfl_qiskit.training.loss import noiseless_loss
from qnfl_qiskit.training.result import TrainingResult

DEFAULT_TOL = 1e-6
DEFAULT_STEPS = 5000

_CUT_SHORT = (StopReason.INTERRUPTED, StopReason.CALLBACK, StopReason.MAX_ITERATIONS)


def train(
    data: TrainingSet,
    ansatz: QuantumCircuit | None = None,
    backend: Any = "exact",
    *,
    seed: Seed = None,
    layers: int | None = None,
    topology: str | None = None,
    for_device: bool = False,
    optimizer: Any = None,
    tol: float | None = None,
    max_iterations: int | None = None,
    initial_point: ArrayLike | None = None,
    out: str | Path | None = None,
    callback: Callback | None = None,
    progress: bool | None = None,
    backends: str | Path | None = None,
    check_on_aer: bool = False,
) -> TrainingResult:
    """Train a circuit on the pairs of a training set. Ctrl-C keeps the best angles so far.

    Args:
        data: The training set. Its target, if it has one, serves only to report the risk.
        ansatz: Any unitary circuit on the system qubits. By default it is U3+CNOT.
        backend: A name, an entry of `backends.yaml`, or a Qiskit `BackendV2`.
        seed: Fixes the start and all shot noise. Without one, one is drawn and recorded.
        layers: The depth of the default ansatz; by default as deep as the data need.
        topology: Its CNOTs, `ring` or `line`.
        for_device: Use the shorter line ansatz that devices get, on any backend.
        optimizer: `conditioned`, `lbfgs`, `adam`, `likelihood`, `spsa`, `nft`, or any
            qiskit-machine-learning `Optimizer`. By default the best for the backend.
        tol: The loss at which to stop: 1e-6, or the floor of rounded data if that is higher.
        max_iterations: The most steps: 1,000 for `adam`, else 5,000.
        initial_point: Starting angles, in the order of `ansatz.parameters`.
        out: A folder for the run. Repeating the call loads it, or goes on if it was cut short.
        callback: Called once a step with `.step`, `.angles` and `.loss`; true stops the run.
        progress: Whether to show progress; by default in terminals and notebooks.
        backends: The file of backend entries, if not the working folder's `backends.yaml`.
        check_on_aer: Also run the trained circuit on Aer, and report its loss there.
    """
    began = time.perf_counter()
    backend = resolve_backend(backend, backends)
    model = choose_model(data, ansatz, layers, topology, for_device or backend.is_device)
    if model.ansatz.num_parameters == 0:
        raise InputError("The ansatz has no parameters to train. Give it unbound ones.")
    optimizer = choose_optimizer(optimizer, backend, model.ansatz)
    tol = max(DEFAULT_TOL, data.loss_floor) if tol is None else check_nonnegative("tol", tol)
    if max_iterations is not None:
        max_iterations = check_count("max_iterations", max_iterations, minimum=0)
    elif isinstance(optimizer, str):
        max_iterations = PROTOCOL_STEPS if optimizer == "adam" else DEFAULT_STEPS
    if callback is not None and not callable(callback):
        raise InputError(f"callback must be a function of one step, not {callback!r}.")
    start = None
    if initial_point is not None:
        start = model.ansatz.check_parameters(initial_point, "The angles of initial_point").copy()
    loss = noiseless_loss(data, model.ansatz, backend)

    with ExitStack() as stack:
        folder = earlier = None
        if out is not None:
            settings = {
                **run_folder.problem_settings(data, model),
                "backend": backend.identity,
                "optimizer": optimizer_identity(optimizer),
                "tol": tol,
                "initial_point": None if start is None else fingerprint(start),
            }
            folder = stack.enter_context(claim_folder(out, run_folder.KIND, settings, seed))
            run_folder.save_problem(folder, data, model)
            if folder.results is not None:
                earlier = run_folder.stored_result(folder, data, model)
                if not _can_go_on(earlier, max_iterations):
                    return earlier
                start = earlier.parameters
        seed = resolve_seed(seed) if folder is None else folder.seed
        rng = stream(seed, "start")
        if start is None:
            start = default_start(model.ansatz, optimizer, backend, rng)

        _mention_long_run(data, model, optimizer)
        monitor = Monitor(
            start, tol=tol, max_iterations=max_iterations, callback=callback, progress=progress
        )
        if earlier is not None:
            monitor.history, monitor.evaluations = earlier.history[:-1], earlier.evaluations
            began -= earlier.seconds
        outcome = train_exactly(loss, optimizer, tol, monitor, rng)
        result = TrainingResult(
            **vars(outcome),
            data=data,
            model=model,
            seed=seed,
            backend=backend.name,
            optimizer=optimizer_name(optimizer),
            tol=tol,
            seconds=time.perf_counter() - began,
        )
        if optimizer != "conditioned":
            result.remarks += result.report.warnings
        if folder is not None:
            run_folder.save_result(folder, result)
        if check_on_aer and result.stop_reason != StopReason.INTERRUPTED:
            from qnfl_qiskit.training.statevector_loss import aer_check

            result.aer_check = vars(aer_check(data, model.ansatz, result.parameters))
            if folder is not None and folder.results is not None:
                folder.record({**folder.results, "aer_check": result.aer_check})
        return result


def _can_go_on(earlier: TrainingResult, max_iterations: int | None) -> bool:
    has_steps_left = max_iterations is None or len(earlier.history) <= max_iterations
    return earlier.stop_reason in _CUT_SHORT and has_steps_left


def _mention_long_run(data: TrainingSet, model: Model, optimizer: Any) -> None:
    seconds = sweep_work(model.ansatz, data.geometry.known_dimension) * 3e-10
    minutes = seconds * (25 if optimizer == "conditioned" else 500) / 60
    if minutes > 2:
        notify(
            f"This run will take roughly {minutes:,.0f} minutes of CPU time. "
            "Ctrl-C keeps the best angles so far."
        )
