"""The result of a training past 12 qubits, whose headline is the held-out loss."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NoReturn

from qnfl_qiskit.analysis.chain import NO_BOUND, ChainReport, estimate
from qnfl_qiskit.analysis.held_out import HeldOut
from qnfl_qiskit.backends.backend import Backend
from qnfl_qiskit.losses.chain import ChainLoss, ChainProblem
from qnfl_qiskit.losses.problem import CircuitProblem
from qnfl_qiskit.optimize.monitor import StopReason
from qnfl_qiskit.storage.identity import Identity, fingerprint
from qnfl_qiskit.support.display import counted
from qnfl_qiskit.support.errors import InputError
from qnfl_qiskit.training.result import TrainingResult
from qnfl_qiskit.training.wording import ansatz_row, cost_rows

_OVERFIT = 2.0  # the held-out loss over the training loss, beyond which samples are what lacks
_UNLEARNED = 0.5
_ENDINGS = {
    StopReason.TOLERANCE: "converged: the loss reached tol",
    StopReason.HELD_OUT: "the held-out loss stopped falling",
    StopReason.MINIMUM: "the training loss stopped falling",
}


@dataclass(kw_only=True, repr=False, eq=False)
class ChainResult(TrainingResult):
    """A `TrainingResult` without a matrix, so with an `estimated_risk` and no exact `risk`.

    Attributes:
        validation_history: Steps, each with the held-out loss there.
    """

    problem: ChainProblem
    validation_history: list[tuple[int, float]]

    has_unitary: ClassVar[bool] = False

    @property
    def unitary(self) -> NoReturn:
        raise InputError(
            f"A circuit on {self.data.system_qubits} qubits is too wide for a matrix. "
            "Use result.circuit."
        )

    @cached_property
    def report(self) -> Any:
        return ChainReport(self.problem.data)

    @property
    def bound_applies(self) -> bool:
        return False

    @property
    def series(self) -> dict[str, list]:
        return defaultdict(list, validation=list(self.validation_history))

    @cached_property
    def _held_out(self) -> HeldOut | None:
        if (pairs := self.problem.held_out) is None:
            return None
        return estimate(pairs, ChainLoss(pairs, self.problem.ansatz).losses(self.parameters))

    @property
    def advice(self) -> list[str]:
        """What the held-out loss says of the risk, and what would lower it."""
        held, problem = self._held_out, self.problem
        given = len(problem.validation or ())
        if held is None:
            cause = "Training saw all pairs of validation" if given else "No pairs were held out"
            return [
                f"{cause}, so the risk is unknown. A few samples can be fitted by a circuit that "
                "fails on others. Give validation: 4 further random product states will do."
            ]
        advice = []
        if repeated := given - len(problem.held_out or ()):
            advice.append(f"The estimate leaves out {counted(repeated, 'pair')} that training saw.")
        advice.append(
            "The held-out inputs are not random product states, so their loss does not tell the "
            "risk, which may be far higher. Train and test on random product states."
            if held.risk is None
            else "The risk, the mean infidelity over all input states, lies between 1 and 1.5 "
            "times the mean loss on random product states."
        )
        has_ended = self.stop_reason in (StopReason.HELD_OUT, StopReason.MINIMUM)
        if self.converged or not has_ended or held.risk is None:
            return advice
        if held.loss > _OVERFIT * min(self.history):
            advice.append(
                "It fits the training pairs better than the held-out ones. Train on more."
            )
        elif held.loss > _UNLEARNED:
            advice.append(
                "It has not learned the target. Start from an initial_circuit, use more layers "
                "and samples, or learn a shorter time."
            )
        else:
            advice.append(
                "The held-out loss is within twice the training loss, so more samples can at most "
                "halve it. To gain more, use more layers or a better start."
            )
        return advice

    def identity_on(self, backend: Backend) -> Identity:
        run = [self.problem.ansatz.identity, self.data.fingerprint, fingerprint(self.parameters)]
        return Identity({"run": run}, self.problem.preparations_on(backend)) | backend.identity

    def as_dict(self) -> dict[str, Any]:
        return {**super().as_dict(), "truncation_error": self.data.loss_floor}

    def as_record(self) -> dict[str, Any]:
        return {**super().as_record(), "validation_history": self.validation_history}

    def _title(self) -> str:
        if self.validation_loss is None:
            return f"The training loss is {self.loss:.2e}, and the held-out loss is unknown."
        return f"The held-out loss is {self.validation_loss:.2e}."

    def _rows(self) -> Sequence[Sequence[str]]:
        rows, held = [], self._held_out
        if held is not None:
            pairs = counted(len(self.problem.held_out or ()), "pair")
            rows.append(("held-out loss", f"{held.loss:.2e} on {pairs}"))
        if held is not None and held.risk is not None:
            stderr = "unknown, from one sample" if held.stderr is None else f"{held.stderr:.1e}"
            rows.append(("estimated risk", f"{held.risk:.2e} ± {stderr}"))
        rows.append(("training loss", f"{self.loss:.2e}"))
        if self.aer_check is not None:
            on_aer = max(0.0, self.aer_check["loss"])
            rows.append(("loss on Aer", f"{on_aer:.2e} ({self.aer_check['covered']})"))
        data = f"{counted(len(self.data), 'sample')} on {self.data.system_qubits} qubits"
        if self.data.loss_floor:
            data += f", truncation error {self.data.loss_floor:.0e}"
        ended = "ended", _ENDINGS.get(self.stop_reason, "cut short")
        return [*rows, ended, NO_BOUND, ("data", data), ansatz_row(self), *cost_rows(self)]


def result_type(problem: CircuitProblem) -> type[TrainingResult]:
    return ChainResult if isinstance(problem, ChainProblem) else TrainingResult
