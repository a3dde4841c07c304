"""Measure a trained circuit's loss on another backend, in one job."""

import itertools
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qnfl_qiskit.backends.kept import KeptCounts
from qnfl_qiskit.backends.requests import keep_answers
from qnfl_qiskit.backends.work import Confirm, Wallet, Work
from qnfl_qiskit.data.training_set import TrainingSet
from qnfl_qiskit.losses.objective import NOISE_REMARK
from qnfl_qiskit.options import checked_options, with_options
from qnfl_qiskit.runs.loading import load_result
from qnfl_qiskit.runs.questions import question_for
from qnfl_qiskit.storage.folders import claim_run, default_folder, find_folder
from qnfl_qiskit.storage.identity import Identity
from qnfl_qiskit.support.display import Summary, counted, device_time, format_number
from qnfl_qiskit.support.errors import InputError
from qnfl_qiskit.support.files import user_path
from qnfl_qiskit.support.progress import say
from qnfl_qiskit.support.seeds import Seed, resolve_seed, stream
from qnfl_qiskit.training.setup import choose_backend
from qnfl_qiskit.training.wording import packing_rows

if TYPE_CHECKING:
    from qnfl_qiskit.dqnn import Fit
    from qnfl_qiskit.training.result import TrainingResult

KIND = "evaluation"

_CORRECTED = (
    "That is its risk on a perfect device. The errors that this device adds to each run of it show "
    "in the noise floor."
)


@dataclass(kw_only=True, repr=False)
class Evaluation(Summary):
    """A trained circuit's loss on one backend, beside its exact loss.

    Attributes:
        loss, stderr: The measured loss and its standard error.
        exact_loss: The loss of the same circuit with neither shot noise nor a device's.
        noise_floor, noise_floor_stderr: The loss that a perfect circuit reads on this backend.
            None for a dissipative network, whose mixed output no pure state matches.
        baseline: For a dissipative network, the cost (1 - loss) of the best constant output.
        risk, risk_stderr: With `risk=True`, the measured risk, corrected for the noise floor. None
            where the measurement cannot tell it.
        preparation: What made the outputs.
        shots, jobs, qpu_seconds: What the measurement cost.
        side_by_side: The places of the chip that its circuits ran on; 1 if they were not packed.
        device: The device that the job went to, or its model. There `qpu_seconds` is estimated.
    """

    backend: str
    loss: float
    exact_loss: float
    stderr: float = 0.0
    noise_floor: float | None = None
    noise_floor_stderr: float | None = None
    baseline: float | None = None
    risk: float | None = None
    risk_stderr: float | None = None
    overlap: str | None = None
    preparation: str | None = None
    shots: int = 0
    jobs: int = 0
    qpu_seconds: float = 0.0
    side_by_side: int = 1
    device: str | None = None
    seed: int | None = None
    remarks: list[str] = field(default_factory=list)
    folder: Path | None = None

    @property
    def cost(self) -> float:
        """The mean fidelity, by which dissipative networks are scored."""
        return 1 - self.loss

    def as_dict(self) -> dict[str, Any]:
        folder = None if self.folder is None else str(self.folder)
        return {**asdict(self), "cost": self.cost, "folder": folder}

    @property
    def _is_corrected(self) -> bool:
        return self.risk is not None and bool(self.noise_floor)

    def _title(self) -> str:
        where, is_risk = self.device or self.backend, self.risk is not None
        value, stderr = (self.risk, self.risk_stderr) if is_risk else (self.loss, self.stderr)
        figure = f"{value:.4f} ± {stderr:.4f}" if self.shots else format_number(value or 0.0)
        if self._is_corrected:
            return f"The circuit's own risk is {figure}, after the noise of {where} is taken out."
        return f"The {'risk' if is_risk else 'loss'} on {where} is {figure}."

    def _rows(self) -> Sequence[Sequence[str]]:
        rows = []
        if self.shots:
            rows = [("measured loss", f"{self.loss:.4f} ± {self.stderr:.4f} (by {self.overlap})")]
        if self.shots and self.noise_floor is not None:
            rows.append(("noise floor", f"{self.noise_floor:.4f} ± {self.noise_floor_stderr:.4f}"))
        rows.append(("exact loss", format_number(self.exact_loss)))
        if self.preparation is not None:
            rows.append(("outputs", f"by {self.preparation}"))
        if self.baseline is not None:
            score = f"{self.cost:.4f}, and {self.baseline:.4f} for the best constant output"
            rows.append(("cost, 1 - loss", score))
        if self.shots:
            spent = [counted(self.shots, "shot"), counted(self.jobs, "job")]
            spent += [device_time(self.qpu_seconds, self.device)] if self.qpu_seconds else []
            rows += packing_rows(self.side_by_side)
            rows += [("spent", ", ".join(spent)), ("seed", str(self.seed))]
        return rows if self.folder is None else [*rows, ("saved in", str(self.folder))]

    def _notes(self) -> Sequence[str]:
        return [_CORRECTED] * self._is_corrected + self.remarks


@with_options("backend")
def evaluate(
    result: "TrainingResult | Fit | str | Path",
    backend: Any,
    *,
    data: TrainingSet | None = None,
    risk: bool = False,
    seed: Seed = None,
    out: str | Path | None = None,
    again: bool = False,
    confirm: Confirm | None = None,
    progress: bool | None = None,
    **options: Any,
) -> Evaluation:
    """Measure the loss of a trained circuit, and the backend's noise floor, in one job.

    A measurement that has a folder is made once: repeating the call re-attaches to its job, or
    returns its result. It has one if `out` is given, on real hardware, and on shots if the run is
    saved. Each circuit gets 4,096 shots by default.

    Args:
        result: What `train` or `dqnn.train` returned, or its folder.
        backend: A name, an entry of `backends.yaml`, or a Qiskit `BackendV2`.
        data: Held-out pairs, to measure in place of the training's.
        risk: Measure the risk, corrected for the noise floor: on `data` if that is given, and else
            by running the target and then the trained circuit's inverse.
        seed: Fixes a simulator's shot noise. Without one, one is drawn and recorded.
        out: The measurement's folder; by default one under the run's `evaluations`.
        again: Measure anew, unless the last measurement is unfinished. Earlier ones are kept.
        confirm: Called with the plan before anything goes to real hardware; false refuses it.
        progress: Whether to show the state of a hardware job.
    """
    checked_options(options, "backend")
    backend, options = choose_backend({**options, "backend": backend})
    run: Any = load_result(result) if isinstance(result, str | Path) else result
    if not hasattr(run, "trained"):
        raise InputError(
            f"evaluate takes a training's result or its folder, not {type(run).__name__}."
        )
    question = question_for(run, backend, options, data, risk)
    seed = None if seed is None else resolve_seed(seed)

    def measure(seed: int, folder: Path | None = None, attempt: int = 1) -> Evaluation:
        loss, parameters = question.loss(), question.parameters
        noise = stream(seed, f"evaluation {attempt}")
        loss.seed = resolve_seed(stream(seed, f"settings {attempt}"))
        with backend.open(Work(noise, folder, progress, Wallet.of(options, confirm))) as session:
            session.announce(loss.plan_measurement(parameters))
            answered, measured = session.serve(lambda: (keep_answers(), loss.measure(parameters)))
            counts = KeptCounts.of(answered, session.compiled)
        told, remarks = question.risk(measured) if measured.resolves else (None, [NOISE_REMARK])
        return Evaluation(
            backend=backend.name,
            loss=measured.loss.value,
            stderr=measured.loss.stderr,
            exact_loss=max(0.0, question.exact_loss()),
            noise_floor=measured.floor and measured.floor.value,
            noise_floor_stderr=measured.floor and measured.floor.stderr,
            baseline=getattr(run, "baseline", None),
            risk=told.value if told else None,
            risk_stderr=told.stderr if told else None,
            overlap=question.settings.get("overlap"),
            preparation=loss.preparation,
            shots=session.shots,
            jobs=session.jobs,
            qpu_seconds=session.qpu_seconds,
            side_by_side=counts.side_by_side,
            device=session.device,
            seed=seed if backend.takes_shots else None,
            remarks=remarks,
            folder=folder,
        )

    if out is None and not backend.is_paid and (run.folder is None or not backend.takes_shots):
        return measure(resolve_seed(seed))
    identity = run.identity_on(backend) | Identity(question.settings)
    if out is None:
        # A real device takes no seed, so another one is no reason to pay again.
        seed = None if backend.is_paid else seed
        parent = run.folder and run.folder / "evaluations"
        out = default_folder(KIND, identity, parent, seed=seed)
    attempt, path = _attempt(user_path(out), again)
    with claim_run(path, KIND, identity, seed) as manifest:
        backend.check_folder(manifest.folder)
        if manifest.results is not None:
            if progress is not False:
                say("This was measured before, and nothing was run. --again measures anew.")
            return manifest.restore(Evaluation)
        evaluation = measure(manifest.seed, manifest.folder, attempt)
        manifest.record(asdict(evaluation))
        return evaluation


def _attempt(first: Path, again: bool) -> tuple[int, Path]:
    """Return the latest measurement's number and folder, or the next one's."""
    later = ((number, first / f"again-{number}") for number in itertools.count(2))
    latest = (1, first)
    for following in later:
        if find_folder(following[1]) is None:
            break
        latest = following
    folder = find_folder(latest[1])
    is_finished = folder is not None and folder.kind == KIND and folder.results is not None
    return following if again and is_finished else latest
