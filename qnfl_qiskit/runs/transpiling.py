"""The circuits that a training would send to a device, written to files with their cost."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from qiskit.transpiler import Target

from qnfl_qiskit.backends.hardware.spending import PURE_NOISE
from qnfl_qiskit.backends.requests import Plan
from qnfl_qiskit.circuits.overlap import OVERLAP_TESTS
from qnfl_qiskit.compiling.native import CircuitCost, Compiler, circuit_cost
from qnfl_qiskit.data.training_set import TrainingSet
from qnfl_qiskit.runs.circuit_export import write_circuits
from qnfl_qiskit.runs.from_options import draw_data, split_options
from qnfl_qiskit.storage.folders import claim_folder, default_folder, seed_for
from qnfl_qiskit.support.display import Summary, counted
from qnfl_qiskit.support.errors import InputError
from qnfl_qiskit.training.setup import CircuitSetup, measuring_identity

KIND = "transpilation"
MAX_GATES = 300_000

_LISTED_CIRCUITS = 12
_MOSTLY_NOISE = 0.5


@dataclass(frozen=True)
class Spending:
    """Jobs and shots, with their estimated time on the device; None where there is no device."""

    jobs: int
    shots: int
    seconds: float | None = None
    side_by_side: int = 1

    def __str__(self) -> str:
        time = "" if self.seconds is None else f", about {self.seconds:,.1f} s of device time"
        time += f" with up to {self.side_by_side} circuits side by side" * (self.side_by_side > 1)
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
        narrowest = min(OVERLAP_TESTS.values(), key=lambda test: test.qubits(2)).name
        other = "" if self.overlap == narrowest else f", or --overlap {narrowest}"
        remedy = f"Use fewer qubits or layers, or a lower rank{other}."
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


def transpile_from_options(
    given: dict[str, Any], seed: int | None, out: Path | None, progress: bool | None
) -> Transpilation:
    """Write the circuits that a training with these options would run, and estimate their cost."""
    seed = seed_for(out, seed)
    data_options, options = split_options(given)
    setup = CircuitSetup(draw_data(data_options, seed), options)
    problem, backend = setup.problem, setup.backend
    runner = backend.open_to_compile()
    _check_size(problem.data, len(problem.ansatz.targets))
    loss = problem.sampled(backend.is_noisy, setup.options)
    training = setup.method.plan(loss)
    assert training is not None
    # Not through `compiled`, so also where they are too large to simulate or pay for; and always
    # in elementary gates, which noiseless Aer would do without.
    built = problem.sampled(True, setup.options).circuits.build()
    with runner:
        target, gates = runner.target, Target.from_configuration(["u", "cx", "measure"])
        compiler = Compiler(gates) if target is None else runner.compiler
        circuits = compiler.compile(built)

        def spending(plan: Plan) -> Spending:
            on_device = () if target is None else runner.seconds_for(plan, circuits)
            return Spending(plan.jobs, plan.shots, *on_device)

        measuring = loss.plan_measurement(np.zeros(problem.ansatz.num_parameters))
        spendings = spending(measuring), spending(training)

    identity = problem.identity_on(backend) | measuring_identity(setup.options)
    out = out or default_folder(KIND, identity, seed=seed)
    with claim_folder(out, KIND, identity, seed) as manifest:
        summary = Transpilation(
            backend.name,
            loss.overlap,
            setup.method.name,
            seed,
            [circuit_cost(circuit, target) for circuit in circuits],
            *spendings,
            manifest.folder,
            write_circuits(circuits, manifest.folder, progress),
        )
        manifest.record(summary.as_dict())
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
