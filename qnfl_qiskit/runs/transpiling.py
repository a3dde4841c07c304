"""The circuits that a training would send to a device, written to files with their cost."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NoReturn

from qiskit.transpiler import Target

from qnfl_qiskit.backends.hardware.spending import PURE_NOISE, estimate_seconds
from qnfl_qiskit.backends.runner import Runner
from qnfl_qiskit.compiling.native import CircuitCost, circuit_cost
from qnfl_qiskit.compiling.samples import sample_pairs
from qnfl_qiskit.data.io.files import read_circuit
from qnfl_qiskit.data.training_set import TrainingSet
from qnfl_qiskit.losses.sampled import ESTIMATE_SHOTS, ShotLoss
from qnfl_qiskit.methods.measured import plan_training
from qnfl_qiskit.runs.circuit_export import write_circuits
from qnfl_qiskit.runs.from_options import DataSettings, draw_data, seed_for
from qnfl_qiskit.storage.folders import claim_folder, default_folder
from qnfl_qiskit.support.display import Summary, counted
from qnfl_qiskit.support.errors import InputError
from qnfl_qiskit.training.run_folder import problem_settings
from qnfl_qiskit.training.setup import choose_setup

KIND = "transpilation"
MAX_GATES = 300_000

_LISTED_CIRCUITS = 12
_MOSTLY_NOISE = 0.5


@dataclass(frozen=True)
class Spending:
    """Jobs and shots, with their estimated time on the device; None where there is no device."""

    jobs: int
    shots: int
    seconds: float | None

    def __str__(self) -> str:
        time = "" if self.seconds is None else f", about {self.seconds:,.1f} s of device time"
        return f"{counted(self.jobs, 'job')} and {counted(self.shots, 'shot')}{time}"


@dataclass(frozen=True, repr=False)
class Transpilation(Summary):
    """Each sample's compiled circuit, and what an evaluation and a training would spend."""

    backend: str
    overlap: str
    optimizer: str
    seed: int
    circuits: list[CircuitCost]
    evaluation: Spending
    training: Spending
    folder: Path
    files: list[str]

    @property
    def success(self) -> float:
        """The mean chance that a shot meets no error."""
        return sum(circuit.success for circuit in self.circuits) / len(self.circuits)

    def as_dict(self) -> dict[str, Any]:
        verdict = {"success": self.success, "returns_noise": self.success < PURE_NOISE}
        return {**asdict(self), **verdict, "folder": str(self.folder)}

    def _title(self) -> str:
        return f"{counted(len(self.circuits), 'circuit')} for {self.backend}, by {self.overlap}"

    def _rows(self) -> Sequence[Sequence[str]]:
        rows = [("sample", "qubits", "two-qubit gates", "depth", "estimated success")]
        for index, cost in enumerate(self.circuits[:_LISTED_CIRCUITS]):
            gates, depth = f"{cost.two_qubit_gates:,}", f"{cost.depth:,}"
            rows.append((str(index), str(cost.qubits), gates, depth, f"{cost.success:.3g}"))
        if len(self.circuits) > _LISTED_CIRCUITS:
            rows.append(("...", "", "", "", "(--json lists all)"))
        return rows

    def _notes(self) -> Sequence[str]:
        remedy = "Use fewer qubits or layers, or a lower rank" + (
            "." if self.overlap == "compute-uncompute" else ", or --overlap compute-uncompute."
        )
        notes = []
        if self.success < PURE_NOISE:
            notes.append(f"These circuits are too deep: the device would return noise. {remedy}")
        elif self.success < _MOSTLY_NOISE:
            notes.append(f"Most shots will meet an error, so expect a high noise floor. {remedy}")
        return [
            *notes,
            f"One evaluation takes {self.evaluation}.",
            f"A training with {self.optimizer} takes at most {self.training}.",
            f"Nothing was submitted. The seed was {self.seed}.",
            f"Written to {self.folder}",
        ]


class _DryRunner(Runner):
    """Compiles as a device's runner does, also where it is too large to simulate or pay for."""

    def __init__(self, runner: Runner) -> None:
        super().__init__(runner.is_noisy)
        self._target = runner.target or Target.from_configuration(["u", "cx", "measure"])

    @property
    def target(self) -> Target:
        return self._target

    def check_size(self, qubits: int, gates: int = 1) -> None:
        """Any width will do."""

    def _run(self, *_: object) -> NoReturn:
        raise AssertionError("Transpiling runs nothing.")


def transpile_trial(
    settings: DataSettings,
    *,
    ansatz: Path | None,
    seed: int | None,
    out: Path | None,
    progress: bool | None,
    **choices: Any,
) -> Transpilation:
    """Write the circuits that `run_trial` would run with these options, and estimate their cost."""
    seed = seed_for(out, seed)
    circuit = None if ansatz is None else read_circuit(ansatz)
    setup = choose_setup(draw_data(settings, seed), circuit, **choices)
    data, backend = setup.data, setup.backend
    _check_size(data, len(setup.model.ansatz.targets))
    work = problem_settings(data, setup.model)
    work |= {"backend": backend.identity, "overlap": setup.overlap}
    out = out or default_folder(KIND, {**work, "seed": seed})
    with backend.open() as runner:
        target, delay = runner.target, runner.repetition_delay
        loss = ShotLoss(data, setup.model.ansatz, _DryRunner(runner), setup.overlap)
    schedule = plan_training(loss, setup.optimizer, setup.shot_options)
    loss.pairs = sample_pairs(data)  # in elementary gates, which noiseless Aer would do without
    costs = [circuit_cost(circuit, target) for circuit in loss.circuits]

    def spending(jobs: int, shots: int) -> Spending:
        if target is None:
            return Spending(jobs, shots, None)
        seconds = estimate_seconds(
            loss.circuits, target, jobs=jobs, shots=shots, repetition_delay=delay
        )
        return Spending(jobs, shots, seconds)

    with claim_folder(out, KIND, work, seed) as folder:
        summary = Transpilation(
            backend.name,
            setup.overlap,
            setup.optimizer,
            seed,
            costs,
            spending(1, (setup.shots or ESTIMATE_SHOTS) * loss.measured_circuits),
            spending(schedule.jobs + 1, schedule.total_shots(loss)),
            folder.path,
            write_circuits(loss.circuits, folder.path, progress),
        )
        folder.record({key: value for key, value in summary.as_dict().items() if key != "folder"})
    return summary


def _check_size(data: TrainingSet, ansatz_gates: int) -> None:
    # Two preparations take about six gates for each amplitude of a state.
    gates = len(data) * ansatz_gates + 6 * data.dimension * sum(data.geometry.ranks)
    if gates > MAX_GATES:
        raise InputError(
            f"These circuits would have about {gates:,} gates in all, and the limit for "
            f"transpiling is {MAX_GATES:,}. A device returns noise beyond a thousand or so in one "
            "circuit. Use fewer qubits, layers or samples."
        )
