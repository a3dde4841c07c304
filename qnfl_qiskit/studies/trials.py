"""One trial of a study, which its grid point, its repetition and the study's seed fix."""

import threading
import time
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from qiskit import QuantumCircuit
from threadpoolctl import threadpool_limits

from qnfl_qiskit import __version__, theory
from qnfl_qiskit.backends.backend import Backend
from qnfl_qiskit.backends.work import Wallet
from qnfl_qiskit.data.generators import random_target, random_training_set
from qnfl_qiskit.data.training_set import TrainingSet
from qnfl_qiskit.grid import grid_options
from qnfl_qiskit.optimize.monitor import StopReason
from qnfl_qiskit.options import DEFAULT_TOL, Group, design_of
from qnfl_qiskit.storage.identity import digest
from qnfl_qiskit.support.errors import InputError, Notice, RunError
from qnfl_qiskit.support.seeds import SEED_BITS
from qnfl_qiskit.training.driver import run_training
from qnfl_qiskit.training.result import TrainingResult
from qnfl_qiskit.training.setup import CircuitSetup

PAID_TRIALS = "hardware"

# A Dask worker may have several threads, but circuits and kernels are not shared safely.
_ONE_BATCH_AT_A_TIME = threading.Lock()


class GridPoint(dict[str, Any]):
    """A value for each key, with the defaults filled in. Keys that its backend ignores are None."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(tuple(self.values()))

    def words(self, *groups: Group) -> list[Any]:
        """What identifies it by these keys: those of format 1 by their place, others by name."""
        return [
            self[name] if option.format == 1 else [name, self[name]]
            for name, option in grid_options().items()
            if option.group in groups and option.counts(self[name])
        ]


class Trial(NamedTuple):
    point: GridPoint
    repetition: int

    def paid_folder(self, study: Path) -> Path:
        """Each paid trial has a run folder of its own, with its job journal."""
        name = digest(self.point.words("data", "ansatz", "backend", "training"), 12)
        return study / PAID_TRIALS / f"{name}-{self.repetition}"


class Measures(NamedTuple):
    """What is stored of a trial."""

    seed: int
    loss: float
    risk: float
    expected_risk: float
    bound: float
    converged: bool
    stop_reason: str
    loss_stderr: float
    noise_floor: float
    risk_deviation: float
    known_dimension: int
    condition_number: float
    evaluations: int
    total_shots: int
    jobs: int
    qpu_seconds: float
    training_seconds: float
    seconds: float


@dataclass(frozen=True, eq=False)
class Experiment:
    """What all trials of a study share. It is all that a worker needs besides the trials."""

    seed: int
    backends: dict[str, Backend]
    target: np.ndarray | None
    target_circuit: QuantumCircuit | None
    version: str = __version__

    def seed_of(self, trial: Trial) -> int:
        """Only the data keys count, so that all optimizers and backends meet the same problems."""
        words = [self.seed, *trial.point.words("data"), trial.repetition]
        return int(digest(words, SEED_BITS // 4), 16)

    def data_of(self, trial: Trial) -> TrainingSet:
        point, seed = trial.point, self.seed_of(trial)
        target = random_target(point["qubits"], seed) if self.target is None else self.target
        if self.target_circuit is not None and not self.backends[point["backend"]].has_amplitudes:
            target = self.target_circuit  # it can shorten the circuits that prepare the outputs
        return random_training_set(target, **design_of(point), seed=seed)

    def setup_of(self, trial: Trial) -> CircuitSetup:
        options = grid_options()
        given = {key: value for key, value in trial.point.items() if options[key].group != "data"}
        return CircuitSetup(
            self.data_of(trial), given | {"backend": self.backends[given["backend"]]}
        )

    def train(
        self,
        trial: Trial,
        out: Path | None = None,
        wallet: Wallet | None = None,
        progress: bool | None = False,
    ) -> TrainingResult:
        setup, seed = self.setup_of(trial), self.seed_of(trial)
        result = run_training(setup, out, seed, wallet or Wallet(), None, progress)
        if result.stop_reason == StopReason.INTERRUPTED:
            raise KeyboardInterrupt  # half a trial must not be stored as a whole one
        return result

    def measure(self, trial: Trial, **options: Any) -> Measures:
        began = time.perf_counter()
        result = self.train(trial, **options)
        geometry = result.data.geometry
        assert result.risk is not None
        # tol 0 means "take every step", and would otherwise leave every trial unconverged.
        converged = result.converged or (trial.point["tol"] == 0 and result.loss <= DEFAULT_TOL)
        return Measures(
            result.seed,
            float(result.loss),
            result.risk,
            result.expected_risk,
            result.bound,
            bool(converged),
            result.stop_reason.value,
            float(result.stderr),
            float(result.noise_floor),
            theory.risk_deviation(result.data.dimension, geometry.cluster_dimensions),
            geometry.known_dimension,
            float(geometry.condition_number),
            int(result.evaluations),
            int(result.shots),
            int(result.jobs),
            float(result.qpu_seconds),
            result.seconds,
            time.perf_counter() - began,
        )


def run_batch(
    experiment: Experiment, trials: Sequence[Trial], threads: int
) -> list[Measures | str]:
    """Run trials in a worker. One that fails gives the cause in place of its measures."""
    import numba

    if experiment.version != __version__:
        raise RunError(
            f"A worker has qnfl-qiskit {__version__}, and the study runs on {experiment.version}. "
            "Install the same version on every machine."
        )
    outcomes: list[Measures | str] = []
    # Unlike the engine's, the last digits of BLAS depend on the number of its threads.
    with _ONE_BATCH_AT_A_TIME, threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore", Notice)
        numba.set_num_threads(threads)
        for trial in trials:
            try:
                outcomes.append(experiment.measure(trial))
            except (InputError, RunError) as error:
                outcomes.append(str(error))
            except Exception as error:
                outcomes.append(f"{type(error).__name__}: {error}")
    return outcomes
