"""Everything that says which training of a dissipative network is meant."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from qnfl_qiskit.data.io.files import read_arrays
from qnfl_qiskit.data.training_set import TrainingSet
from qnfl_qiskit.dqnn import storage
from qnfl_qiskit.dqnn.commutators import check_diagnosable, diagnose
from qnfl_qiskit.dqnn.network import Network, target_for
from qnfl_qiskit.dqnn.pairs import Pairs, read_pairs
from qnfl_qiskit.dqnn.registry import choose_training
from qnfl_qiskit.dqnn.result import DEFAULT_TOL, Fit
from qnfl_qiskit.methods.method import Outcome
from qnfl_qiskit.optimize.monitor import State, Step, StopReason
from qnfl_qiskit.options import checked_options
from qnfl_qiskit.storage.identity import Identity, fingerprint
from qnfl_qiskit.storage.manifest import Manifest
from qnfl_qiskit.support.errors import InputError, check_choice
from qnfl_qiskit.support.files import is_whole
from qnfl_qiskit.training.driver import Setup
from qnfl_qiskit.training.run_folder import save_target
from qnfl_qiskit.training.setup import choose_backend
from qnfl_qiskit.widths import check_widths, default_widths, format_widths

_STARTS = {"haar": Network.random, "pass-through": Network.pass_through}
# The diagnostics cost far more than a step, so their steps lie this factor apart.
_DIAGNOSIS_SPACING = 1.1
_OF_OUTCOME = "stop_reason evaluations seconds overlap shots jobs qpu_seconds device kept_counts"


def default_tol(pairs: Pairs, floor: float, takes_shots: bool) -> float:
    """A distance between mixed states enters the loss squared, so those need a smaller one."""
    if takes_shots:
        return 1e-3 if pairs.has_mixed_outputs else 1e-2
    return 1e-10 if pairs.has_mixed_outputs else max(DEFAULT_TOL, floor)


class NetworkSetup(Setup[Fit]):
    """Checks `train`'s options. Nothing is run or contacted."""

    kind = storage.KIND

    def __init__(
        self,
        inputs: Any,
        outputs: Any,
        given: Mapping[str, Any],
        *,
        widths: Sequence[int] | str | None,
        optimizer: str,
        validation: Any = None,
        target: Any = None,
        start: Network | str | None = None,
        uncertainty: bool = False,
    ) -> None:
        self.backend, self.options = choose_backend({**given, "tol": None})
        layers = None if widths is None else check_widths(widths)
        if start is None:
            start = "haar" if layers is None or len(layers) <= 3 else "pass-through"
        elif not isinstance(start, Network):
            start = check_choice("start", start, _STARTS)
        elif (layers := layers or start.widths) != start.widths:
            raise InputError(f"start has widths {format_widths(start.widths)}. Leave widths out.")
        self.training, floor = read_pairs(inputs, outputs, layers)
        self.widths = layers or default_widths(
            *self.training.qubits, self.training.has_mixed_outputs
        )
        self.validation = _validation_pairs(validation, self.widths)
        if target is None and isinstance(inputs, TrainingSet):
            target = inputs.target
        self.target = None if target is None else target_for(self.widths, target)
        tol = checked_options({"tol": given.get("tol")}, "training")["tol"]
        usual = default_tol(self.training, floor, self.backend.takes_shots)
        self.options["tol"] = usual if tol is None else tol
        if uncertainty:
            check_diagnosable(self.widths, self.training)
        self.method, self.loss = choose_training(
            optimizer, self.widths, self.training, self.backend, self.options
        )
        self._first, self._diagnoses = start, uncertainty
        self._held_out = None if self.validation is None else self.validation.moments()

    @property
    def identity(self) -> Identity:
        """On shots `tol` only judges the result, as the target does, so it is no part of this."""
        first, references = self._first, self.training.reference_qubits
        settings = {
            "widths": self.widths,
            "training": fingerprint(*self.training),
            "validation": None if self.validation is None else fingerprint(*self.validation),
            "start": fingerprint(first.angles) if isinstance(first, Network) else first,
            "uncertainty": bool(self._diagnoses),
            **({"reference_qubits": references} if references else {}),
        }
        if not self.backend.takes_shots:
            tol = float(f"{self.options['tol']:.6g}")
            return Identity({**settings, "tol": tol}) | self.method.identity
        names = ("overlap", "shots", "budget", "max_iterations")
        settings |= {name: self.options[name] for name in names}
        return Identity(settings) | self.method.identity | self.backend.identity

    def objective(self) -> Any:
        return self.loss

    def start(self, seed: int, rng: np.random.Generator) -> np.ndarray:
        first = self._first
        return self.loss.coordinates(
            first if isinstance(first, Network) else _STARTS[first](self.widths, seed)
        )

    def observe(self, step: Step, state: State) -> None:
        if self._held_out is not None:
            cost = self.loss.chain_at(step.angles).cost(self._held_out)
            state.series["validation"][step.step :] = [cost]
        if self._diagnoses:
            self._diagnose(step.step, step.angles, state, _DIAGNOSIS_SPACING)

    def result(self, outcome: Outcome, seed: int, state: State) -> Fit:
        if self._diagnoses and outcome.stop_reason != StopReason.INTERRUPTED:
            self._diagnose(len(outcome.history) - 1, outcome.parameters, state, 1)
        is_measured = outcome.overlap is not None
        return Fit(
            network=self.loss.network(outcome.parameters),
            training=self.training,
            validation=self.validation,
            target=self.target,
            optimizer=self.method.name,
            tol=self.options["tol"],
            seed=seed,
            history=[min(1 - loss, 1.0) for loss in outcome.history],
            validation_history=state.series["validation"][: len(outcome.history)],
            uncertainty=state.series["uncertainty"],
            backend=self.backend.name,
            measured_cost=1 - outcome.loss if is_measured else None,
            measured_cost_stderr=outcome.stderr if is_measured else None,
            **{name: getattr(outcome, name) for name in _OF_OUTCOME.split()},
        )

    def prepare(self, folder: Path) -> None:
        storage.save_pairs(folder, training=self.training, validation=self.validation)
        if self.target is not None:
            save_target(folder, self.target, None)

    def save(self, manifest: Manifest, result: Fit) -> None:
        storage.save_fit(manifest, result)

    def load(self, manifest: Manifest) -> Fit | None:
        if not is_whole(manifest.folder / "network.npz", read_arrays):
            return None
        fit = storage.load_fit(manifest.folder)
        fit.tol = self.options["tol"]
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


def _validation_pairs(validation: Any, widths: Sequence[int]) -> Pairs | None:
    if validation is None:
        return None
    if isinstance(validation, TrainingSet | Pairs):
        return read_pairs(validation, None, widths, "validation ")[0]
    if not isinstance(validation, tuple | list) or len(validation) != 2:
        raise InputError(
            "validation must be a TrainingSet, or the two lists of states as (inputs, outputs)."
        )
    return read_pairs(validation[0], validation[1], widths, "validation ")[0]
