"""`train`: from pairs of states to a trained dissipative network."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from qnfl_qiskit.backends.backend import Exact
from qnfl_qiskit.backends.work import Wallet
from qnfl_qiskit.data.io.files import read_arrays
from qnfl_qiskit.dqnn import storage
from qnfl_qiskit.dqnn.commutators import check_diagnosable, diagnose
from qnfl_qiskit.dqnn.losses import AngleLoss
from qnfl_qiskit.dqnn.methods import METHODS
from qnfl_qiskit.dqnn.network import Network
from qnfl_qiskit.dqnn.pairs import Pairs, read_pairs
from qnfl_qiskit.dqnn.result import Fit
from qnfl_qiskit.dqnn.widths import check_widths, format_widths
from qnfl_qiskit.methods.method import Method, Outcome
from qnfl_qiskit.optimize.monitor import Callback, State, Step, StopReason
from qnfl_qiskit.options import checked_options
from qnfl_qiskit.storage.identity import Identity, fingerprint
from qnfl_qiskit.storage.manifest import Manifest
from qnfl_qiskit.support.errors import InputError, check_choice
from qnfl_qiskit.support.files import is_whole
from qnfl_qiskit.support.seeds import Seed
from qnfl_qiskit.training.driver import Setup, run_training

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
    method, loss = METHODS[check_choice("optimizer", optimizer, METHODS)]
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
    tol = max(DEFAULT_TOL, floor) if tol is None else tol
    options = checked_options({"tol": tol, "max_iterations": max_iterations}, "training")
    if uncertainty:
        check_diagnosable(widths)
    setup = _NetworkSetup(
        method(options), loss(widths, training), widths, training, held_out, start, uncertainty
    )

    def in_angles(step: Step) -> object:
        return callback and callback(replace(step, angles=setup.loss.network(step.angles).angles))

    # What is no function is handed on as it is, for the driver to refuse.
    return run_training(
        setup, out, seed, Wallet(), in_angles if callable(callback) else callback, progress
    )


def _validation_pairs(validation: Any, widths: Sequence[int]) -> Pairs | None:
    if validation is None:
        return None
    if not isinstance(validation, tuple | list) or len(validation) != 2:
        raise InputError("validation must be the two lists of states, as (inputs, outputs).")
    return read_pairs(validation[0], validation[1], widths, "validation ")[0]


@dataclass
class _NetworkSetup(Setup[Fit]):
    method: Method
    loss: AngleLoss
    widths: Sequence[int]
    training: Pairs
    validation: Pairs | None
    first: Network | str
    diagnoses: bool

    kind = storage.KIND
    backend = Exact("exact")

    def __post_init__(self) -> None:
        self._held_out = None if self.validation is None else self.validation.moments()

    @property
    def identity(self) -> Identity:
        first = self.first
        settings = {
            "widths": self.widths,
            "training": fingerprint(*self.training),
            "validation": None if self.validation is None else fingerprint(*self.validation),
            "start": fingerprint(first.angles) if isinstance(first, Network) else first,
            "tol": float(f"{self.method.option('tol'):.6g}"),
            "uncertainty": bool(self.diagnoses),
        }
        return Identity(settings) | self.method.identity

    def objective(self) -> AngleLoss:
        return self.loss

    def start(self, seed: int, rng: np.random.Generator) -> np.ndarray:
        first = self.first
        return self.loss.coordinates(
            first if isinstance(first, Network) else _STARTS[first](self.widths, seed)
        )

    def observe(self, step: Step, state: State) -> None:
        if self._held_out is not None:
            state.series["validation"][step.step :] = [self.loss.chain.cost(self._held_out)]
        if self.diagnoses:
            self._diagnose(step.step, step.angles, state, _DIAGNOSIS_SPACING)

    def result(self, outcome: Outcome, seed: int, state: State) -> Fit:
        if self.diagnoses and outcome.stop_reason != StopReason.INTERRUPTED:
            self._diagnose(len(outcome.history) - 1, outcome.parameters, state, 1)
        return Fit(
            network=self.loss.network(outcome.parameters),
            training=self.training,
            validation=self.validation,
            optimizer=self.method.name,
            tol=self.method.option("tol"),
            seed=seed,
            history=[min(1 - loss, 1.0) for loss in outcome.history],
            validation_history=state.series["validation"][: len(outcome.history)],
            uncertainty=state.series["uncertainty"],
            stop_reason=outcome.stop_reason,
            evaluations=outcome.evaluations,
            seconds=outcome.seconds,
        )

    def prepare(self, folder: Path) -> None:
        storage.save_pairs(folder, training=self.training, validation=self.validation)

    def save(self, manifest: Manifest, result: Fit) -> None:
        storage.save_fit(manifest, result)

    def load(self, manifest: Manifest) -> Fit | None:
        if not is_whole(manifest.folder / "network.npz", read_arrays):
            return None
        fit = storage.load_fit(manifest.folder)
        storage.save_circuit(manifest.folder, fit.network)
        return fit

    def state_of(self, result: Fit) -> State:
        losses = [1 - cost for cost in result.history]
        state = State(
            self.loss.coordinates(result.network), losses, result.evaluations, result.seconds
        )
        state.series.update(validation=result.validation_history, uncertainty=result.uncertainty)
        return state

    def _diagnose(self, step: int, parameters: np.ndarray, state: State, spacing: float) -> None:
        rows = state.series["uncertainty"]
        if not rows or (step > rows[-1]["step"] and step >= spacing * rows[-1]["step"]):
            figures = diagnose(self.loss.network(parameters), self.training).as_dict()
            rows.append({"step": step, **figures})
