"""`train`: from a training set to a trained circuit, on any backend."""

import time
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike
from qiskit import QuantumCircuit

from qnfl_qiskit.backends.runner import Runner
from qnfl_qiskit.data.training_set import TrainingSet
from qnfl_qiskit.engine.cpu.engine import sweep_work
from qnfl_qiskit.losses.sampled import ShotLoss
from qnfl_qiskit.methods.descent import train_exactly
from qnfl_qiskit.methods.measured import train_on_shots
from qnfl_qiskit.methods.outcome import Outcome
from qnfl_qiskit.optimize.monitor import Callback, Monitor, StopReason, can_go_on, check_callback
from qnfl_qiskit.storage.folders import WorkFolder
from qnfl_qiskit.support.errors import notify
from qnfl_qiskit.support.progress import say
from qnfl_qiskit.support.seeds import Seed, resolve_seed, stream
from qnfl_qiskit.support.threads import one_blas_thread
from qnfl_qiskit.training import run_folder
from qnfl_qiskit.training.choices import optimizer_name, takes_shots
from qnfl_qiskit.training.fidelity_loss import noiseless_loss
from qnfl_qiskit.training.result import TrainingResult
from qnfl_qiskit.training.setup import Setup, choose_setup

if TYPE_CHECKING:
    from qnfl_qiskit.backends.hardware.spending import Confirm

_AER_DISAGREES = 1e-6
_FINISHED = "{} holds this run, finished, so nothing was sent. For a new one, name another folder."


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
    overlap: str | None = None,
    shots: int | None = None,
    budget: int | None = None,
    out: str | Path | None = None,
    max_qpu_seconds: float | None = None,
    confirm: "Confirm | None" = None,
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
        max_iterations: The most steps: 1,000 for `adam`, else 5,000; on shots it varies.
        initial_point: Starting angles, in the order of `ansatz.parameters`.
        overlap: On shots: `destructive-swap` (the default), `ancilla-swap` or `compute-uncompute`.
        shots: For each circuit and angle setting; by default the optimizer's choice.
        budget: The most shots in all, the last measurement included.
        out: A folder for the run. Repeating the call loads it, or goes on if it was cut short.
            On real hardware there always is one, by default under `qnfl-runs`.
        max_qpu_seconds: The most device time to spend; 60 unless set here or in `backends.yaml`.
        confirm: Called with the plan before anything goes to real hardware; false refuses it.
        callback: Called once a step with `.step`, `.angles` and `.loss`; true stops the run.
        progress: Whether to show progress; by default in terminals and notebooks.
        backends: The file of backend entries, if not the working folder's `backends.yaml`.
        check_on_aer: Without shots, also run the trained circuit on Aer, and report its loss there.
    """
    began = time.perf_counter()
    setup = choose_setup(
        data,
        ansatz,
        backend,
        backends=backends,
        layers=layers,
        topology=topology,
        for_device=for_device,
        optimizer=optimizer,
        tol=tol,
        max_iterations=max_iterations,
        initial_point=initial_point,
        overlap=overlap,
        shots=shots,
        budget=budget,
    )
    backend, model, optimizer = setup.backend, setup.model, setup.optimizer
    check_callback(callback)
    seed = None if seed is None else resolve_seed(seed)
    if out is None and backend.kind == "hardware":
        out = setup.default_folder(seed)

    with ExitStack() as stack:
        folder = earlier = None
        if out is not None:
            claim = run_folder.claim_run(out, run_folder.KIND, setup.settings(), seed)
            folder = stack.enter_context(claim)
            run_folder.save_problem(folder, data, model)
            if folder.results is not None:
                earlier = run_folder.stored_result(folder, data, model)
                if _is_final(earlier, setup):
                    if backend.kind == "hardware" and progress is not False:
                        say(_FINISHED.format(folder.path))
                    return earlier
        seed = resolve_seed(seed) if folder is None else folder.seed
        watching: dict[str, Any] = {"callback": callback, "progress": progress}
        if takes_shots(backend):  # from the start each time: the seed or the journal repeats it
            journal = folder.path if folder is not None and backend.kind == "hardware" else None
            with backend.open(seed, journal, max_qpu_seconds, confirm, progress) as runner:
                outcome = _run_on_shots(setup, seed, runner, journal, watching)
        else:
            outcome = _run_exactly(setup, seed, earlier, watching)
            began -= 0 if earlier is None else earlier.seconds

        result = TrainingResult(
            **vars(outcome),
            data=data,
            model=model,
            seed=seed,
            backend=backend.name,
            optimizer=optimizer_name(optimizer),
            tol=setup.tol,
            seconds=time.perf_counter() - began,
        )
        if optimizer != "conditioned":
            result.remarks += result.report.warnings
        if folder is not None:
            run_folder.save_result(folder, result)
        if (
            check_on_aer
            and not takes_shots(backend)
            and result.stop_reason != StopReason.INTERRUPTED
        ):
            _check_on_aer(result, folder)
        return result


def _run_on_shots(
    setup: Setup, seed: int, runner: Runner, journal: Path | None, watching: dict[str, Any]
) -> Outcome:
    rng = stream(seed, "start")
    return train_on_shots(
        ShotLoss(setup.data, setup.model.ansatz, runner, setup.overlap),
        setup.optimizer,
        setup.shot_options,
        Monitor(setup.starting_point(rng), tol=None, max_iterations=None, **watching),
        rng,
        journal,
    )


def _run_exactly(
    setup: Setup, seed: int, earlier: TrainingResult | None, watching: dict[str, Any]
) -> Outcome:
    rng = stream(seed, "start")
    _mention_long_run(setup)
    with one_blas_thread(setup.data.dimension, beside_engine=True):
        loss = noiseless_loss(setup.data, setup.model.ansatz, setup.backend)
        start = setup.starting_point(rng) if earlier is None else earlier.parameters
        monitor = Monitor(start, tol=setup.tol, max_iterations=setup.max_iterations, **watching)
        if earlier is not None:
            monitor.history, monitor.evaluations = earlier.history[:-1], earlier.evaluations
        return train_exactly(loss, setup.optimizer, setup.tol, monitor, rng)


def _is_final(earlier: TrainingResult, setup: Setup) -> bool:
    if setup.backend.kind == "hardware":
        return True
    if takes_shots(setup.backend):
        return earlier.stop_reason not in (StopReason.INTERRUPTED, StopReason.CALLBACK)
    return not can_go_on(earlier.stop_reason, earlier.history, setup.max_iterations)


def _check_on_aer(result: TrainingResult, folder: WorkFolder | None) -> None:
    from qnfl_qiskit.losses.aer_check import aer_check

    check = aer_check(result.data, result.model.ansatz, result.parameters)
    result.aer_check = vars(check)
    if check.difference > _AER_DISAGREES:
        result.remarks.append(
            f"DO NOT TRUST THIS RESULT: Aer and the exact engine differ by {check.difference:.1e} "
            "on the trained circuit. Please report it, with the ansatz."
        )
    if folder is not None and folder.results is not None:
        folder.record({**folder.results, "aer_check": result.aer_check, "remarks": result.remarks})


def _mention_long_run(setup: Setup) -> None:
    seconds = sweep_work(setup.model.ansatz, setup.data.geometry.known_dimension) * 3e-10
    minutes = seconds * (25 if setup.optimizer == "conditioned" else 500) / 60
    if minutes > 2:
        notify(
            f"This run will take roughly {minutes:,.0f} minutes of CPU time. "
            "Ctrl-C keeps the best angles so far."
        )
