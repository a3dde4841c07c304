"""The one driver. It trains either network by any method, on any backend, into a folder or not."""

import json
import time
from abc import ABC, abstractmethod
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np

from qnfl_qiskit.backends.backend import Backend
from qnfl_qiskit.backends.kept import KeptCounts
from qnfl_qiskit.backends.requests import keep_answers
from qnfl_qiskit.backends.work import Wallet, Work
from qnfl_qiskit.losses.objective import Objective
from qnfl_qiskit.methods.method import CUT_SHORT, Method, Outcome
from qnfl_qiskit.optimize.monitor import Callback, State, Step, StopReason, check_callback
from qnfl_qiskit.storage.checkpoints import Checkpoints
from qnfl_qiskit.storage.folders import paid_folder
from qnfl_qiskit.storage.identity import Identity
from qnfl_qiskit.storage.manifest import Manifest
from qnfl_qiskit.support.errors import InputError
from qnfl_qiskit.support.progress import say
from qnfl_qiskit.support.seeds import Seed, resolve_seed, stream
from qnfl_qiskit.support.signals import terminating_after
from qnfl_qiskit.training.top_up import claim_training

Result = TypeVar("Result", bound=Any)

_FINISHED = "{} holds this run, finished, so nothing was sent. For a new one, name another folder."


class Setup(ABC, Generic[Result]):
    """One training, with its options checked: all that the driver needs to know of a network."""

    kind: str
    backend: Backend
    method: Method

    @property
    @abstractmethod
    def identity(self) -> Identity: ...

    @abstractmethod
    def objective(self) -> Objective: ...

    @abstractmethod
    def start(self, seed: int, rng: np.random.Generator) -> np.ndarray: ...

    def observe(self, step: Step, state: State) -> None:
        """Add to the state's series."""

    @abstractmethod
    def result(self, outcome: Outcome, seed: int, state: State) -> Result: ...

    @abstractmethod
    def prepare(self, folder: Path) -> None:
        """Write what is known before training, unless it is there and whole."""

    @abstractmethod
    def save(self, manifest: Manifest, result: Result) -> None: ...

    @abstractmethod
    def load(self, manifest: Manifest) -> Result | None:
        """Return a finished run with its other files mended, or None if its angles are lost."""

    @abstractmethod
    def state_of(self, result: Result) -> State: ...


def run_training(
    setup: Setup[Result],
    out: str | Path | None,
    seed: Seed,
    wallet: Wallet,
    callback: Callback | None,
    progress: bool | None,
) -> Result:
    """Train, or go on with the folder's run, or only load that if it has nothing left to do."""
    check_callback(callback)
    seed = None if seed is None else resolve_seed(seed)
    if out is None and not setup.backend.is_paid:
        return fit(setup, Work(resolve_seed(seed), None, progress, wallet), callback)
    out = out or paid_folder(setup.kind, setup.identity, seed)
    claim = claim_training(out, setup.kind, setup.identity, seed, setup.method, setup.objective)
    with terminating_after(), claim as manifest:
        setup.backend.check_folder(manifest.folder)
        setup.prepare(manifest.folder)
        earlier = None if manifest.results is None else setup.load(manifest)
        if earlier is not None and setup.backend.is_paid:
            if progress is not False:
                say(_FINISHED.format(manifest.folder))
            return earlier
        if earlier is not None and not setup.method.can_go_on(
            earlier.stop_reason, setup.state_of(earlier)
        ):
            return earlier
        if manifest.results is not None and setup.backend.is_paid:
            wallet = replace(wallet, confirm=_refuse_to_pay_again)  # the journal makes it again
        work = Work(manifest.seed, manifest.folder, progress, wallet)
        result = fit(setup, work, callback, earlier and setup.state_of(earlier))
        setup.save(manifest, result)
        if setup.method.goes_on_from_angles or result.stop_reason not in CUT_SHORT:
            Checkpoints(manifest.folder).clear()
        return result


def fit(
    setup: Setup[Result], work: Work, callback: Callback | None = None, earlier: State | None = None
) -> Result:
    """Plan, open the backend, and run the method while its requests are answered."""
    began, method, seed = time.perf_counter(), setup.method, resolve_seed(work.seed)
    rng, objective = stream(seed, "start"), setup.objective()
    plan = method.plan(objective)
    checkpoints = Checkpoints(work.folder) if work.folder and method.goes_on_from_angles else None
    states = [] if checkpoints is None else [earlier, *map(_as_state, checkpoints.load("state"))]
    state = max(filter(None, states), key=lambda each: len(each.history), default=None)
    state = state or State(setup.start(seed, rng))
    began -= state.seconds

    def save_state() -> None:
        if checkpoints is not None and monitor.history:
            seconds = time.perf_counter() - began
            notes = [monitor.history, monitor.evaluations, seconds, monitor.starts, state.series]
            checkpoints.save("state", angles=monitor.angles, notes=json.dumps(notes))

    def after_step(step: Step) -> object:
        setup.observe(step, state)
        if checkpoints is not None and checkpoints.is_due:
            save_state()
        return callback and callback(step)

    def train() -> Outcome:
        answered = keep_answers() if plan else []
        with monitor:
            method.run(objective, monitor, rng)
        if monitor.stop_reason == StopReason.INTERRUPTED:
            if setup.backend.is_paid or method.is_top_up:
                raise KeyboardInterrupt  # nothing more may be spent, nor a finished run replaced
            save_state()  # first, since a kill may follow before the result is written
        if monitor.stop_reason in CUT_SHORT:
            session.save_progress()
        outcome = method.conclude(objective, monitor)
        if plan is not None:
            outcome.kept_counts = objective.described(KeptCounts.of(answered, session.compiled))
        if plan is not None and setup.backend.is_noisy:
            outcome.cz = max(each.num_nonlocal_gates() for each in session.compiled(plan.circuits))
        return outcome

    with ExitStack() as stack:
        session = stack.enter_context(setup.backend.open(work))
        session.announce(plan)
        stack.enter_context(objective.running())
        monitor = method.monitor(objective, state, after_step, work.progress)
        outcome = session.serve(train)
    outcome.shots, outcome.jobs, outcome.device = session.shots, session.jobs, session.device
    outcome.qpu_seconds, outcome.seconds = session.qpu_seconds, time.perf_counter() - began
    return setup.result(outcome, seed, state)


def _refuse_to_pay_again(_: object) -> bool:
    raise InputError(
        "This run has finished, but its angles and its journal are lost. Restore them."
    )


def _as_state(saved: dict[str, np.ndarray]) -> State:
    *notes, series = json.loads(str(saved["notes"]))
    return State(saved["angles"], *notes, series=defaultdict(list, series))  # type: ignore[misc]
