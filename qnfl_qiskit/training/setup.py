"""Everything that says which training is meant, checked and with its defaults filled in."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from qiskit import QuantumCircuit

from qnfl_qiskit.backends.names import Backend, resolve_backend
from qnfl_qiskit.data.training_set import TrainingSet
from qnfl_qiskit.methods.likelihood.plan import size_objection
from qnfl_qiskit.methods.schedule import ShotOptions
from qnfl_qiskit.optimize.adam import PROTOCOL_STEPS
from qnfl_qiskit.storage.identity import fingerprint
from qnfl_qiskit.support.errors import InputError, check_count, check_nonnegative, notify
from qnfl_qiskit.training import run_folder
from qnfl_qiskit.training.choices import (
    Model,
    choose_measuring,
    choose_model,
    choose_optimizer,
    default_start,
    optimizer_identity,
    takes_shots,
)

DEFAULT_TOL = 1e-6
DEFAULT_STEPS = 5000

_ON_A_SIMULATOR = "train on exact with --for-device, and measure that with qnfl evaluate"


@dataclass(frozen=True, eq=False)
class Setup:
    """None leaves a number to the optimizer, and the start to the seed."""

    data: TrainingSet
    model: Model
    backend: Backend
    optimizer: Any
    tol: float
    max_iterations: int | None
    start: np.ndarray | None
    overlap: str
    shots: int | None
    budget: int | None

    def settings(self) -> dict[str, Any]:
        """What a folder knows its work by. Exact runs may go on with more steps."""
        on_shots = ["overlap", "shots", "budget", "max_iterations"]
        own = on_shots if takes_shots(self.backend) else ["tol"]
        return {
            **run_folder.problem_settings(self.data, self.model),
            "backend": self.backend.identity,
            "optimizer": optimizer_identity(self.optimizer),
            **{name: getattr(self, name) for name in own},
            "initial_point": None if self.start is None else fingerprint(self.start),
        }

    @property
    def shot_options(self) -> ShotOptions:
        return ShotOptions(self.shots, self.budget, self.max_iterations)

    def starting_point(self, rng: np.random.Generator) -> np.ndarray:
        if self.start is not None:
            return self.start
        return default_start(self.model.ansatz, self.optimizer, self.backend, rng)

    def default_folder(self, seed: int | None) -> Path:
        return run_folder.paid_folder(run_folder.KIND, self.settings(), seed)


def choose_setup(
    data: TrainingSet,
    ansatz: QuantumCircuit | None = None,
    backend: Any = "exact",
    *,
    backends: str | Path | None = None,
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
) -> Setup:
    """Check `train`'s options of these names. Nothing is run or contacted."""
    backend = resolve_backend(backend, backends)
    model = choose_model(data, ansatz, layers, topology, for_device or backend.is_device)
    if model.ansatz.num_parameters == 0:
        raise InputError("The ansatz has no parameters to train. Give it unbound ones.")
    overlap, shots, budget = choose_measuring(backend, overlap, shots, budget)
    chosen = choose_optimizer(optimizer, backend, model.ansatz)
    if chosen == "likelihood" and (objection := size_objection(data, overlap)):
        if optimizer is not None:
            raise InputError(f"{objection} Use spsa, or {_ON_A_SIMULATOR}.")
        notify(f"{objection} So spsa is used, which takes many jobs. Or {_ON_A_SIMULATOR}.")
        chosen = "spsa"
    if tol is not None and takes_shots(backend):
        notify("tol is ignored on shots, where a run converges by reaching the noise floor.")
    tol = max(DEFAULT_TOL, data.loss_floor) if tol is None else check_nonnegative("tol", tol)
    if max_iterations is not None:
        max_iterations = check_count("max_iterations", max_iterations, minimum=0)
    elif isinstance(chosen, str) and not takes_shots(backend):
        max_iterations = PROTOCOL_STEPS if chosen == "adam" else DEFAULT_STEPS
    start = None
    if initial_point is not None:
        start = model.ansatz.check_parameters(initial_point, "The angles of initial_point").copy()
    return Setup(data, model, backend, chosen, tol, max_iterations, start, overlap, shots, budget)
