"""The result of a training."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from qiskit import QuantumCircuit

from qnfl_qiskit import theory
from qnfl_qiskit.analysis.analyze import report_on
from qnfl_qiskit.analysis.directions import analysis_work
from qnfl_qiskit.analysis.held_out import HeldOut, held_out
from qnfl_qiskit.analysis.report import Report
from qnfl_qiskit.backends.backend import Backend
from qnfl_qiskit.backends.kept import KeptCounts
from qnfl_qiskit.circuits.ansatz import default_layers
from qnfl_qiskit.circuits.lowering import NO_CONTROL
from qnfl_qiskit.data.haar import haar_states
from qnfl_qiskit.data.training_set import TrainingSet
from qnfl_qiskit.engine.choice import engine_for, unitary_of
from qnfl_qiskit.engine.cpu.engine import sweep_work
from qnfl_qiskit.losses.problem import CircuitProblem
from qnfl_qiskit.methods.method import Outcome
from qnfl_qiskit.storage.identity import Identity, fingerprint
from qnfl_qiskit.support.display import Summary, counted
from qnfl_qiskit.training import wording

_MOST_ANALYSIS_WORK = 3e9  # a fraction of a second
_DEAR_WORK, _PROBES = 1e10, 64
_GAP = 0.01  # of the held-out loss, beyond which the training pairs were too few
_PLAIN_FIELDS = (
    "loss stderr noise_floor risk bound expected_risk condition_number converged stop_reason "
    "evaluations shots jobs seconds seed backend optimizer tol layers topology aer_check remarks "
    "overlap noise_floor_stderr fit_error qpu_seconds device starts cnots bound_applies "
    "validation_loss estimated_risk estimated_risk_stderr advice systematic_error misfit "
    "preparation cz side_by_side floor least_risk"
)


@dataclass(kw_only=True, repr=False, eq=False)
class TrainingResult(Outcome, Summary):
    """A trained circuit, and how it got there.

    Attributes:
        parameters: The angles, in the order of `ansatz.parameters`.
        loss, stderr, noise_floor: The paper's loss there. On shots it is a measurement, with its
            standard error and the loss that a perfect circuit would read.
        converged, stop_reason: Whether the loss reached `tol` or the noise floor, and why it ended.
        fit_error: For `likelihood`, the infidelity on the inputs' span that shot noise is estimated
            to leave, from the counts alone.
        systematic_error: The infidelity that the device's own errors add, as a control shows it.
        misfit: The share of the counts' structure that the fit leaves unexplained.
        preparation, cz: What made the outputs, and the longest circuit's two-qubit gates.
        side_by_side: The places of the chip that its circuits ran on; 1 if they were not packed.
        history: The loss at the start and after each step, of all `starts` in turn.
        evaluations, shots, jobs, qpu_seconds, seconds: What the run cost.
        device: The device that the jobs went to, or its model. There `qpu_seconds` is estimated.
        aer_check: The trained circuit's loss on Aer, where the command line has checked it.
    """

    problem: CircuitProblem
    seed: int
    backend: str
    optimizer: str
    tol: float
    side_by_side: int = 1
    aer_check: dict[str, Any] | None = None
    folder: Path | None = None

    has_unitary: ClassVar[bool] = True

    @property
    def data(self) -> TrainingSet:
        return self.problem.data

    @cached_property
    def counts(self) -> KeptCounts | None:
        """All that a run on shots measured, with its circuits and angles."""
        if self.kept_counts is None and self.folder is not None:
            return KeptCounts.load(self.folder)
        return self.kept_counts

    @cached_property
    def ansatz(self) -> QuantumCircuit:
        """The circuit with its parameters unbound."""
        return self.problem.ansatz.circuit.copy()

    @cached_property
    def circuit(self) -> QuantumCircuit:
        """The trained circuit, on the system qubits."""
        return self.problem.ansatz.circuit.assign_parameters(self.parameters)

    @cached_property
    def unitary(self) -> np.ndarray:
        """The trained circuit's matrix."""
        return unitary_of(self.problem.ansatz, self.parameters)

    @cached_property
    def risk(self) -> float | None:
        """The risk against the data's target, or None if that is not known.

        From 9 qubits on, where the matrix is dear, it is estimated on 64 random states.
        """
        target = self.data.target
        if target is None or not self._is_unitary_dear:
            return None if target is None else theory.risk(target, self.unitary)
        states = haar_states(_PROBES, self.data.dimension, np.random.default_rng(0)).T
        outputs = engine_for(self.problem.ansatz, states).apply(self.parameters).output
        return theory.risk_on(target @ states, outputs)

    @property
    def keeps_unitary(self) -> bool:
        return self.has_unitary and not self._is_unitary_dear

    @property
    def _is_unitary_dear(self) -> bool:
        """Whether the matrix would take seconds, and far longer than a step of training did."""
        data = self.data
        is_narrow = data.dimension >= 8 * max(data.known_dimension, _PROBES)
        return is_narrow and sweep_work(self.problem.ansatz, data.dimension) > _DEAR_WORK

    @cached_property
    def least_risk(self) -> float | None:
        """Where the target is a channel, the least risk that any unitary has against it."""
        target = self.data.target
        return None if target is None or target.ndim == 2 else theory.least_risk(target)

    @property
    def floor(self) -> float:
        """The least loss that any unitary has on the pairs. Only mixed states lift it from 0."""
        return self.data.floor

    @cached_property
    def report(self) -> Report:
        """What `analyze` says of the data, and of an ansatz that was not sized to fit any."""
        problem, data = self.problem, self.data
        is_deep = problem.topology is not None and (problem.layers or 0) >= default_layers(
            data.system_qubits, data.geometry.known_dimension, problem.topology, for_device=True
        )
        if is_deep or analysis_work(problem.ansatz) > _MOST_ANALYSIS_WORK:
            return report_on(data)
        return report_on(data, problem.ansatz)

    @property
    def bound_applies(self) -> bool:
        """Whether the ansatz could fit a Haar-random target, of which the bound speaks."""
        if self.least_risk is not None:
            return False
        return len(self.parameters) >= self.data.geometry.unknowns and self.report.bound_applies

    @property
    def advice(self) -> list[str]:
        """What a run that has converged may still lack."""
        advice, held = self.report.shortfall if self.converged else [], self._held_out
        if held is None:
            return advice
        if self.converged and not advice and held.loss > _GAP + 2 * self.loss:
            advice.append("It fits the training pairs and not the held-out ones. Train on more.")
        if held.repeated:
            advice.append(
                f"The estimate leaves out {counted(held.repeated, 'pair')} that training saw."
            )
        if held.risk is None:
            advice.append(
                "The held-out inputs are not random, or not independent of the training's, or some "
                "held-out state is mixed, so their loss does not tell the risk."
            )
        return advice

    @property
    def cnots(self) -> int:
        """The circuit's CNOTs, once it is written in `u` and `cx` gates."""
        return int(np.count_nonzero(self.problem.ansatz.controls != NO_CONTROL))

    @property
    def validation_loss(self) -> float | None:
        return self._held_out and self._held_out.loss

    @property
    def estimated_risk(self) -> float | None:
        """The risk as the held-out pairs tell it, with no need of the target."""
        return self._held_out and self._held_out.risk

    @property
    def estimated_risk_stderr(self) -> float | None:
        return self._held_out and self._held_out.stderr

    @cached_property
    def _held_out(self) -> HeldOut | None:
        validation = self.problem.validation
        return None if validation is None else held_out(validation, self.data, self.unitary)

    @property
    def bound(self) -> float:
        """The no-free-lunch bound on the mean risk over Haar-random targets."""
        return self.report.bound

    @property
    def expected_risk(self) -> float:
        """The mean risk over Haar-random targets, after perfect training on these inputs."""
        return self.report.expected_risk

    @property
    def condition_number(self) -> float:
        return self.report.condition_number

    @property
    def layers(self) -> int | None:
        return self.problem.layers

    @property
    def topology(self) -> str | None:
        return self.problem.topology

    @property
    def series(self) -> dict[str, list]:
        """What a run that goes on needs besides its `history`."""
        return defaultdict(list)

    def trained(self) -> tuple[CircuitProblem, np.ndarray]:
        """What `evaluate` measures."""
        return self.problem, self.parameters

    def identity_on(self, backend: Backend) -> Identity:
        """What tells an evaluation of this circuit from others."""
        states = self.data.input_matrices, self.data.output_matrices
        run = [self.problem.ansatz.identity, fingerprint(*states, self.parameters)]
        return Identity({"run": run}, self.problem.preparations_on(backend)) | backend.identity

    def as_dict(self) -> dict[str, Any]:
        return {
            **{name: getattr(self, name) for name in _PLAIN_FIELDS.split()},
            "qubits": self.data.system_qubits,
            "samples": len(self.data),
            "known_dimension": self.report.known_dimension,
            "num_parameters": len(self.parameters),
            "folder": None if self.folder is None else str(self.folder),
        }

    def as_record(self) -> dict[str, Any]:
        return {**self.as_dict(), "history": self.history}

    def _title(self) -> str:
        return wording.conclusion(self)

    def _rows(self) -> Sequence[Sequence[str]]:
        is_estimated = self.risk is not None and self._is_unitary_dear
        return wording.rows(self, f" (on {_PROBES} random states)" * is_estimated)

    def _notes(self) -> Sequence[str]:
        return [*self.remarks, *self.advice]
