"""Everything that says which training of a circuit is meant, with its defaults filled in."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from qnfl_qiskit.backends.backend import Backend
from qnfl_qiskit.backends.names import resolve_backend
from qnfl_qiskit.circuits.ansatz import default_layers, layered_ansatz, lower_ansatz
from qnfl_qiskit.data.training_set import TrainingSet
from qnfl_qiskit.engine.cpu.engine import sweep_work
from qnfl_qiskit.losses.objective import Objective
from qnfl_qiskit.losses.problem import CircuitProblem
from qnfl_qiskit.methods.method import Outcome
from qnfl_qiskit.methods.registry import choose_method
from qnfl_qiskit.optimize.monitor import State
from qnfl_qiskit.options import DEFAULT_TOL, OPTIONS, checked_options, declared
from qnfl_qiskit.storage.identity import Identity, fingerprint
from qnfl_qiskit.storage.manifest import Manifest
from qnfl_qiskit.support.errors import InputError, notify
from qnfl_qiskit.training import run_folder
from qnfl_qiskit.training.driver import Setup
from qnfl_qiskit.training.result import TrainingResult

_SECONDS_PER_WORK = 3e-10


class CircuitSetup(Setup[TrainingResult]):
    """Checks `train`'s options. Nothing is run or contacted."""

    kind = run_folder.KIND

    def __init__(self, data: TrainingSet, given: Mapping[str, Any]) -> None:
        self.backend, self.options = choose_backend(given)
        self.problem = choose_problem(data, self.backend, self.options)
        if self.problem.ansatz.num_parameters == 0:
            raise InputError("The ansatz has no parameters to train. Give it unbound ones.")
        if self.options["tol"] is None:
            self.options["tol"] = max(DEFAULT_TOL, data.loss_floor)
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
            and option.applies(backend.takes_shots)
            and option.counts(self.options[option.name])
            and option.name not in method.may_change
        }
        options["initial_point"] = None if self._start is None else fingerprint(self._start)
        return Identity(options) | self.problem.identity_on(backend) | method.identity

    def objective(self) -> Objective:
        return self.backend.loss(self.problem, self.options)

    def start(self, seed: int, rng: np.random.Generator) -> np.ndarray:
        self._mention_long_run()
        return self.method.start(self.problem.ansatz, rng) if self._start is None else self._start

    def result(self, outcome: Outcome, seed: int, state: State) -> TrainingResult:
        result = TrainingResult(
            **vars(outcome),
            problem=self.problem,
            seed=seed,
            backend=self.backend.name,
            optimizer=self.method.name,
            tol=self.options["tol"],
        )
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
        return State(result.parameters, result.history, result.evaluations, result.seconds)

    def _mention_long_run(self) -> None:
        work = sweep_work(self.problem.ansatz, self.problem.data.geometry.known_dimension)
        minutes = work * _SECONDS_PER_WORK * self.method.usual_evaluations / 60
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
        and given.get(option.name) not in (None, option.default)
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
    if not isinstance(data, TrainingSet):
        raise InputError(f"data must be a TrainingSet, not {type(data).__name__}.")
    if options["ansatz"] is None:
        for_device = options["for_device"] or backend.is_device
        qubits, known = data.system_qubits, data.geometry.known_dimension
        shape = choose_shape(qubits, known, options, for_device)
        return CircuitProblem(data, layered_ansatz(qubits, *shape), *shape)
    if options["layers"] is not None or options["topology"] is not None:
        raise InputError("Give either an ansatz of your own, or layers and topology, not both.")
    ansatz = lower_ansatz(options["ansatz"])
    if ansatz.num_qubits != data.system_qubits:
        raise InputError(
            f"The ansatz has {ansatz.num_qubits} qubits, and the data's system has "
            f"{data.system_qubits}. The ansatz acts on the system alone, without the reference."
        )
    return CircuitProblem(data, ansatz)


def choose_shape(
    qubits: int, known_dimension: int, options: Mapping[str, Any], for_device: bool
) -> tuple[int, str]:
    """Return the layers and the topology of the default ansatz."""
    topology = options["topology"] or ("line" if for_device else "ring")
    layers = options["layers"] or default_layers(qubits, known_dimension, topology, for_device)
    return layers, topology
