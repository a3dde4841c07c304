"""Everything that says which training of a circuit is meant, with its defaults filled in."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from qnfl_qiskit.backends.backend import Backend
from qnfl_qiskit.backends.names import resolve_backend
from qnfl_qiskit.circuits.choice import choose_ansatz, require_parameters
from qnfl_qiskit.circuits.overlap import OVERLAP_TESTS, DestructiveSwap
from qnfl_qiskit.data.training_set import TrainingSet, check_training_set
from qnfl_qiskit.losses.choice import problem_type
from qnfl_qiskit.losses.objective import Objective
from qnfl_qiskit.losses.problem import CircuitProblem
from qnfl_qiskit.methods.descent import ROUNDING
from qnfl_qiskit.methods.likelihood.method import MaximumLikelihood
from qnfl_qiskit.methods.method import Outcome
from qnfl_qiskit.methods.registry import choose_method, choose_overlap
from qnfl_qiskit.optimize.monitor import State, StopReason
from qnfl_qiskit.options import DEFAULT_TOL, OPTIONS, checked_options, declared
from qnfl_qiskit.storage.folders import find_folder, paid_folder
from qnfl_qiskit.storage.identity import Identity, fingerprint
from qnfl_qiskit.storage.manifest import Manifest
from qnfl_qiskit.support.errors import InputError, notify
from qnfl_qiskit.training import run_folder
from qnfl_qiskit.training.chain_result import result_type
from qnfl_qiskit.training.driver import Setup
from qnfl_qiskit.training.result import TrainingResult


class CircuitSetup(Setup[TrainingResult]):
    """Checks `train`'s options. Nothing is run or contacted."""

    kind = run_folder.KIND

    def __init__(self, data: TrainingSet, given: Mapping[str, Any]) -> None:
        self.backend, self.options = choose_backend(given)
        self.problem = choose_problem(data, self.backend, self.options)
        require_parameters(self.problem.ansatz)
        if self.options["tol"] is None:
            self.options["tol"] = max(DEFAULT_TOL, data.loss_floor)
        self._given, self._named_overlap = given, self.options["overlap"]
        self.options["overlap"] = choose_overlap(self.problem, self.backend, self.options, True)
        self.method = choose_method(self.problem, self.backend, self.options)
        self._start = self.options["initial_point"]
        if self._start is not None:
            name = "The angles of initial_point"
            self._start = self.problem.ansatz.check_parameters(self._start, name).copy()

    @property
    def identity(self) -> Identity:
        backend, method = self.backend, self.method
        options = {
            option.name: method.option(option.name)
            for option in declared("ansatz", "backend", "training")
            if option.is_key
            and option.type is not Path
            and option.applies(backend.takes_shots)
            and option.counts(self.options[option.name])
            and option.name not in method.may_change
        }
        options["initial_point"] = None if self._start is None else fingerprint(self._start)
        return Identity(options) | self.problem.identity_on(backend) | method.identity

    def as_stored(self, out: str | Path | None, seed: int | None) -> "CircuitSetup":
        """Return the setup of the run that this call began in format 1, if any, and else this one.

        On data that were too large for its likelihood, that release chose spsa. Such a run goes on
        as it began, and is not paid for again.
        """
        is_default = (
            self.options["optimizer"] is None and self.method.name == MaximumLikelihood.name
        )
        if not is_default or (out is None and not self.backend.is_paid):
            return self
        test = OVERLAP_TESTS.get(self._named_overlap or DestructiveSwap.name)
        if test is None or self.problem.data.geometry.unknowns <= test.probing.max_unknowns:
            return self
        older = CircuitSetup(self.problem.data, {**self._given, "optimizer": "spsa"})
        held = find_folder(out or paid_folder(self.kind, older.identity, seed))
        if held and held.earlier.get("format") == 1 and held.settings.get("optimizer") == "spsa":
            return older
        return self

    def objective(self) -> Objective:
        return self.backend.loss(self.problem, self.options)

    def start(self, seed: int, rng: np.random.Generator) -> np.ndarray:
        self._mention_long_run()
        return self.problem.start(self.method.start, rng) if self._start is None else self._start

    def result(self, outcome: Outcome, seed: int, state: State) -> TrainingResult:
        result = result_type(self.problem)(
            **vars(outcome),
            problem=self.problem,
            seed=seed,
            backend=self.backend.name,
            optimizer=self.method.name,
            tol=self.options["tol"],
            side_by_side=outcome.kept_counts.side_by_side if outcome.kept_counts else 1,
        )
        if outcome.stop_reason == StopReason.MINIMUM and outcome.loss > ROUNDING:
            result.remarks += result.report.causes_of(outcome.loss, result.tol)
        if self.method.feels_conditioning:
            result.remarks += result.report.warnings
        return result

    def prepare(self, folder: Path) -> None:
        run_folder.save_problem(folder, self.problem)

    def save(self, manifest: Manifest, result: TrainingResult) -> None:
        run_folder.save_result(manifest, result)

    def load(self, manifest: Manifest) -> TrainingResult | None:
        return run_folder.mended_result(manifest, self.problem)

    def state_of(self, result: TrainingResult) -> State:
        counts = result.evaluations, result.seconds, result.starts
        return State(result.parameters, result.history, *counts, result.series)

    def _mention_long_run(self) -> None:
        usual, most = self.method.usual_evaluations, self.options["max_iterations"]
        evaluations = usual if most is None else min(usual, most)
        minutes = self.problem.evaluation_seconds * evaluations / 60
        if minutes > 2 and not self.backend.takes_shots:
            notify(
                f"This run will take roughly {minutes:,.0f} minutes of CPU time. "
                "Ctrl-C keeps the best angles so far."
            )


def choose_backend(given: Mapping[str, Any]) -> tuple[Backend, dict[str, Any]]:
    """Return the backend and the checked options. Those that it has no use for are named."""
    options = checked_options(given, "ansatz", "backend", "training")
    backend = resolve_backend(options["backend"], options["backends"])
    unused = [
        option.name
        for option in OPTIONS
        if not option.applies(backend.takes_shots)
        and given.get(option.name) not in (None, False, option.default)
    ]
    if unused and backend.takes_shots:
        notify(
            f"{' and '.join(unused)} is ignored on shots, where a run converges by reaching the "
            "noise floor."
        )
    elif unused:
        notify(
            f"The backend {backend.name} computes the loss exactly, and ignores "
            f"{' and '.join(unused)}. To measure it, use aer_shots or a device."
        )
    return backend, options


def choose_problem(
    data: TrainingSet, backend: Backend, options: Mapping[str, Any]
) -> CircuitProblem:
    validation = options["validation"]
    check_training_set("data", data)
    if validation is not None:
        check_same_system("validation", validation, data)
    if validation is not None and _have_other_targets(data, validation):
        notify("data and validation have different targets, so the held-out loss may mislead.")
    for_device = options["for_device"] or backend.is_device
    choice = choose_ansatz(data.system_qubits, data.known_dimension, options, for_device)
    return problem_type(data)(data, *choice[:3], validation, choice.wall)


def check_same_system(name: str, held_out: TrainingSet, data: TrainingSet) -> None:
    if check_training_set(name, held_out).dimension != data.dimension:
        raise InputError(
            f"{name} has {held_out.system_qubits} system qubits, and the run has "
            f"{data.system_qubits}. Give pairs of the same target."
        )


def _have_other_targets(first: TrainingSet, second: TrainingSet) -> bool:
    if first.target is None or second.target is None:
        circuits = first.target_circuit, second.target_circuit
        return all(each is not None for each in circuits) and circuits[0] != circuits[1]
    are_unitaries = first.target.ndim == second.target.ndim == 2
    return are_unitaries and abs(np.vdot(first.target, second.target)) < 0.999 * first.dimension


def measuring_identity(options: Mapping[str, Any]) -> Identity:
    """The options that say which circuits measure a loss."""
    as_written = {"as_written": True} if options["as_written"] else {}
    return Identity({"overlap": options["overlap"], **as_written})
