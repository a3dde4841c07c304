"""What an evaluation asks of a backend: the loss on some pairs, or the risk."""

import math
from collections.abc import Mapping
from typing import Any

from qiskit import QuantumCircuit

from qnfl_qiskit.analysis.held_out import held_out
from qnfl_qiskit.backends.backend import Backend
from qnfl_qiskit.circuits.counts import Estimate
from qnfl_qiskit.data.training_set import TrainingSet
from qnfl_qiskit.losses.choice import problem_type
from qnfl_qiskit.losses.mirror import MirrorLoss
from qnfl_qiskit.losses.objective import ESTIMATE_SHOTS, Loss, Measurement
from qnfl_qiskit.methods.registry import choose_overlap
from qnfl_qiskit.support.errors import InputError
from qnfl_qiskit.training.result import TrainingResult
from qnfl_qiskit.training.setup import check_same_system, measuring_identity

Told = tuple[Estimate | None, list[str]]
"""A risk, or the remarks that say why there is none."""


class LossQuestion:
    """The loss on the training's pairs, or on others. `settings` tell it from other questions."""

    def __init__(
        self, run: Any, backend: Backend, options: Mapping[str, Any], data: TrainingSet | None
    ) -> None:
        self._run, self._backend = run, backend
        self._problem, self.parameters = run.trained()
        self.settings: dict[str, Any] = {}
        if data is not None:
            own = self._problem
            self._problem = problem_type(data)(data, own.ansatz, own.layers, own.topology)
            self.settings["data"] = data.fingerprint
        self._options = {**options, "overlap": choose_overlap(self._problem, backend, options)}
        if backend.takes_shots:
            self.settings |= measuring_identity(self._options).settings
            self.settings["shots"] = options["shots"] or ESTIMATE_SHOTS

    def loss(self) -> Loss:
        return self._backend.loss(self._problem, self._options)

    def exact_loss(self) -> float:
        return self._problem.exact().value(self.parameters)

    def risk(self, measured: Measurement) -> Told:
        return None, []


class HeldOutRisk(LossQuestion):
    def risk(self, measured: Measurement) -> Told:
        """The pairs' own scatter and weight are those that `validation` gives them."""
        told = held_out(self._problem.data, self._run.data, self._run.unitary)
        if told.risk is None or told.stderr is None or told.repeated:
            return None, [
                "These pairs do not tell the risk. That takes two or more random ones, none of "
                "which training saw, with pure states on both sides."
            ]
        loss, factor = measured.corrected, told.risk / told.loss if told.loss > 1e-12 else 1.0
        return Estimate(factor * loss.value, math.hypot(factor * loss.stderr, told.stderr)), []


class TargetRisk(LossQuestion):
    """Without shots, the risk is computed, beside the loss on the training's pairs."""

    def risk(self, measured: Measurement) -> Told:
        return Estimate(self._run.risk, 0.0), []


class MirroredRisk(LossQuestion):
    """Its loss is the process infidelity, which is the loss on a maximally entangled pair."""

    def __init__(self, run: Any, backend: Backend, options: Mapping[str, Any]) -> None:
        if options["overlap"] is not None:
            raise InputError("The risk is measured by mirror circuits. Leave overlap out.")
        if run.least_risk is not None:
            raise InputError("Mirror circuits run a unitary, and this run's target is a channel.")
        self._run, self._backend, self.parameters = run, backend, run.parameters
        self._factor = run.data.dimension / (run.data.dimension + 1)
        self.settings = {"overlap": "mirror circuits", "shots": options["shots"] or ESTIMATE_SHOTS}

    def loss(self) -> Loss:
        data, target = self._run.data, self._run.data.target_circuit
        if target is None:
            target = QuantumCircuit(data.system_qubits)
            target.unitary(data.target, target.qubits)
        return MirrorLoss(target, self._run.circuit, self._backend.is_noisy, self.settings["shots"])

    def exact_loss(self) -> float:
        return self._run.risk / self._factor

    def risk(self, measured: Measurement) -> Told:
        loss = measured.corrected
        return Estimate(self._factor * loss.value, self._factor * loss.stderr), []


def question_for(
    run: Any, backend: Backend, options: Mapping[str, Any], data: TrainingSet | None, risk: bool
) -> LossQuestion:
    if data is None and not risk:
        return LossQuestion(run, backend, options, None)
    if not isinstance(run, TrainingResult) or (risk and not run.has_unitary):
        raise InputError(
            "data and risk are for the result of train, and risk for up to 12 qubits. Give this "
            "training its held-out pairs as validation."
        )
    question: LossQuestion
    if data is not None:
        check_same_system("data", data, run.data)
        question = (HeldOutRisk if risk else LossQuestion)(run, backend, options, data)
    elif run.data.target is None:
        raise InputError(
            "The risk is measured by running the target, and this run has none. Give held-out "
            "pairs as data."
        )
    elif backend.takes_shots:
        question = MirroredRisk(run, backend, options)
    else:
        question = TargetRisk(run, backend, options, None)
    question.settings |= {"risk": True} if risk else {}
    return question
