"""Measure a trained circuit's loss on another backend, in one job."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from qnfl_qiskit.backends.names import Backend, resolve_backend
from qnfl_qiskit.backends.runner import Runner
from qnfl_qiskit.circuits.overlap import overlap_circuit
from qnfl_qiskit.losses.exact import ExactLoss
from qnfl_qiskit.losses.sampled import ESTIMATE_SHOTS, NOISE_REMARK, ShotLoss, read_loss
from qnfl_qiskit.runs.loading import load_result
from qnfl_qiskit.storage.folders import default_folder, find_folder
from qnfl_qiskit.storage.identity import fingerprint
from qnfl_qiskit.support.display import Summary, counted, format_number
from qnfl_qiskit.support.errors import InputError
from qnfl_qiskit.support.files import user_path
from qnfl_qiskit.support.progress import say
from qnfl_qiskit.support.seeds import Seed, resolve_seed, stream
from qnfl_qiskit.training import run_folder
from qnfl_qiskit.training.choices import choose_measuring, takes_shots
from qnfl_qiskit.training.fidelity_loss import noiseless_loss
from qnfl_qiskit.training.result import TrainingResult

if TYPE_CHECKING:
    from qnfl_qiskit.backends.hardware.spending import Confirm
    from qnfl_qiskit.dqnn import Fit

KIND = "evaluation"


@dataclass(kw_only=True, repr=False)
class Evaluation(Summary):
    """A trained circuit's loss on one backend, beside its exact loss.

    Attributes:
        loss, stderr: The measured loss and its standard error.
        exact_loss: The loss of the same circuit with neither shot noise nor a device's.
        noise_floor, noise_floor_stderr: The loss that a perfect circuit reads on this backend.
            None for a dissipative network, whose mixed output no pure state matches.
        baseline: For a dissipative network, the cost (1 - loss) of the best constant output.
        shots, jobs, qpu_seconds: What the measurement cost.
    """

    backend: str
    loss: float
    exact_loss: float
    stderr: float = 0.0
    noise_floor: float | None = None
    noise_floor_stderr: float | None = None
    baseline: float | None = None
    overlap: str | None = None
    shots: int = 0
    jobs: int = 0
    qpu_seconds: float = 0.0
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

    def _title(self) -> str:
        return f"Evaluation on {self.backend}" + (f", by {self.overlap}" if self.overlap else "")

    def _rows(self) -> Sequence[Sequence[str]]:
        rows = [("loss", format_number(self.loss))]
        if self.shots:
            rows = [("measured loss", f"{self.loss:.4f} ± {self.stderr:.4f}")]
        if self.shots and self.noise_floor is not None:
            rows.append(("noise floor", f"{self.noise_floor:.4f} ± {self.noise_floor_stderr:.4f}"))
        rows.append(("exact loss", format_number(self.exact_loss)))
        if self.baseline is not None:
            score = f"{self.cost:.4f}, and {self.baseline:.4f} for the best constant output"
            rows.append(("cost, 1 - loss", score))
        if self.shots:
            spent = [counted(self.shots, "shot"), counted(self.jobs, "job")]
            spent += [f"{self.qpu_seconds:,.1f} s of device time"] if self.qpu_seconds else []
            rows += [("spent", ", ".join(spent)), ("seed", str(self.seed))]
        return rows if self.folder is None else [*rows, ("saved in", str(self.folder))]

    def _notes(self) -> Sequence[str]:
        return self.remarks


def evaluate(
    result: TrainingResult | Fit | str | Path,
    backend: Any,
    *,
    overlap: str | None = None,
    shots: int | None = None,
    seed: Seed = None,
    out: str | Path | None = None,
    again: bool = False,
    max_qpu_seconds: float | None = None,
    confirm: Confirm | None = None,
    progress: bool | None = None,
    backends: str | Path | None = None,
) -> Evaluation:
    """Measure the loss of a trained circuit, and the backend's noise floor, in one job.

    A measurement that has a folder is made once: repeating the call re-attaches to its job, or
    returns its result. It has one if the run is saved, if `out` is given, and on real hardware.

    Args:
        result: What `train` or `dqnn.train` returned, or its folder.
        backend: A name, an entry of `backends.yaml`, or a Qiskit `BackendV2`.
        overlap: `destructive-swap` (the default), `ancilla-swap` or `compute-uncompute`.
        shots: For each circuit; 4,096 by default.
        seed: Fixes a simulator's shot noise. Without one, one is drawn and recorded.
        out: The measurement's folder; by default one under the run's `evaluations`.
        again: Measure anew, unless the last measurement is unfinished. Earlier ones are kept.
        max_qpu_seconds: The most device time to spend; 60 unless set here or in `backends.yaml`.
        confirm: Called with the plan before anything goes to real hardware; false refuses it.
        progress: Whether to show the state of a hardware job.
        backends: The file of backend entries, if not the working folder's `backends.yaml`.
    """
    backend = resolve_backend(backend, backends)
    overlap, shots, _ = choose_measuring(backend, overlap, shots)
    run = load_result(result) if isinstance(result, str | Path) else result
    subject = _Circuit(run) if isinstance(run, TrainingResult) else _Network(run)
    if not takes_shots(backend):
        return Evaluation(backend=backend.name, loss=subject.loss_on(backend), **subject.known())
    shots, seed = shots or ESTIMATE_SHOTS, None if seed is None else resolve_seed(seed)

    def measure(seed: int, folder: Path | None = None, attempt: int = 1) -> Evaluation:
        noise = stream(seed, f"evaluation {attempt}")
        with backend.open(noise, folder, max_qpu_seconds, confirm, progress) as runner:
            return Evaluation(
                **subject.measure(runner, overlap, shots),
                **subject.known(),
                backend=backend.name,
                overlap=overlap,
                shots=runner.shots,
                jobs=runner.jobs,
                qpu_seconds=runner.qpu_seconds,
                seed=seed,
                folder=folder,
            )

    if out is None and run.folder is None and backend.kind != "hardware":
        return measure(resolve_seed(seed))
    settings = {"run": subject.identity, "backend": backend.identity}
    settings |= {"overlap": overlap, "shots": shots}
    if out is None:
        # A real device takes no seed, so another one is no reason to pay again.
        seed = None if backend.kind == "hardware" else seed
        out = default_folder(KIND, {**settings, "seed": seed})
        out = out if run.folder is None else run.folder / "evaluations" / out.name
    attempt, path = _attempt(user_path(out), again)
    with run_folder.claim_run(path, KIND, settings, seed) as folder:
        if folder.results is not None:
            if progress is not False:
                say("This was measured before, and nothing was run. --again measures anew.")
            return Evaluation(**folder.results, folder=folder.path)
        evaluation = measure(folder.seed, folder.path, attempt)
        folder.record({k: v for k, v in asdict(evaluation).items() if k != "folder"})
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


class _Circuit:
    def __init__(self, result: TrainingResult) -> None:
        self._data, self._ansatz, self._angles = result.data, result.model.ansatz, result.parameters
        states = self._data.input_matrices, self._data.output_matrices
        self.identity = [self._ansatz.identity, fingerprint(*states, self._angles)]

    def known(self) -> dict[str, Any]:
        return {"exact_loss": ExactLoss(self._data, self._ansatz).value(self._angles)}

    def loss_on(self, backend: Backend) -> float:
        return noiseless_loss(self._data, self._ansatz, backend).value(self._angles)

    def measure(self, runner: Runner, overlap: str, shots: int) -> dict[str, Any]:
        loss = ShotLoss(self._data, self._ansatz, runner, overlap, shots)
        runner.plan(loss.circuits, jobs=1, shots=shots * loss.measured_circuits)
        measured = loss.measure(self._angles, shots)
        return {
            "loss": measured.loss.value,
            "stderr": measured.loss.stderr,
            "noise_floor": measured.floor.value,
            "noise_floor_stderr": measured.floor.stderr,
            "remarks": [] if measured.resolves else [NOISE_REMARK],
        }


class _Network:
    def __init__(self, fit: Fit) -> None:
        if not hasattr(fit, "overlap_tasks"):
            raise InputError(
                f"evaluate takes a training's result or its folder, not {type(fit).__name__}."
            )
        self._fit = fit
        states = fit.training.inputs, fit.training.outputs
        self.identity = [fingerprint(*fit.network.parameters, *states)]

    def known(self) -> dict[str, Any]:
        return {"exact_loss": self._fit.loss, "baseline": self._fit.baseline}

    def loss_on(self, backend: Backend) -> float:
        return self._fit.loss if backend.kind == "exact" else self._fit.loss_on_aer(backend.options)

    def measure(self, runner: Runner, overlap: str, shots: int) -> dict[str, Any]:
        circuits = runner.compiled(
            "loss", lambda: [overlap_circuit(*task, overlap) for task in self._fit.overlap_tasks()]
        )
        runner.plan(circuits, jobs=1, shots=shots * len(circuits))
        outcomes = runner.run([(circuit, np.empty((1, 0))) for circuit in circuits], shots)
        estimate = read_loss(circuits, outcomes, overlap)
        return {"loss": estimate.value, "stderr": estimate.stderr}
