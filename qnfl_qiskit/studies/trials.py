"""One trial of a study, which its grid point, its repetition and the study's seed fix."""

import hashlib
import json
import threading
import time
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from qiskit import QuantumCircuit
from threadpoolctl import threadpool_limits

from qnfl_qiskit import __version__, theory
from qnfl_qiskit.backends.names import Backend
from qnfl_qiskit.data.generators import AMPLITUDES, random_target, random_training_set
from qnfl_qiskit.data.training_set import TrainingSet
from qnfl_qiskit.grid import DATA_KEYS
from qnfl_qiskit.optimize.monitor import StopReason
from qnfl_qiskit.support.errors import InputError, Notice, RunError
from qnfl_qiskit.support.seeds import SEED_BITS
from qnfl_qiskit.training.result import TrainingResult
from qnfl_qiskit.training.setup import DEFAULT_TOL
from qnfl_qiskit.training.train import train

# A Dask worker may have several threads, but circuits and kernels are not shared safely.
_ONE_BATCH_AT_A_TIME = threading.Lock()


class Point(NamedTuple):
    """A grid point with its defaults filled in. Keys that its backend ignores are None."""

    structure: str
    qubits: int
    rank: int
    samples: int
    amplitudes: str
    backend: str
    optimizer: str
    overlap: str | None
    shots: int | None
    budget: int | None
    tol: float | None
    max_iterations: int | None
    topology: str
    layers: int

    @property
    def design(self) -> dict[str, Any]:
        """The options of `random_training_set`."""
        amplitudes: str | list[float] = self.amplitudes
        if amplitudes not in AMPLITUDES:
            amplitudes = [float(each) for each in self.amplitudes.split(",")]
        names = ("samples", "rank", "structure")
        return {"amplitudes": amplitudes, **{name: getattr(self, name) for name in names}}

    @property
    def choices(self) -> dict[str, Any]:
        """The options of `train`, but for the backend."""
        return {k: v for k, v in self._asdict().items() if k not in (*DATA_KEYS, "backend")}


class Trial(NamedTuple):
    point: Point
    repetition: int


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
class Trainer:
    """What all trials of a study share. It is all that a worker needs besides the trials."""

    seed: int
    backends: dict[str, Backend]
    target: np.ndarray | None
    target_circuit: QuantumCircuit | None
    version: str = __version__

    def seed_of(self, trial: Trial) -> int:
        """Only the data keys count, so that all optimizers and backends meet the same problems."""
        words = [self.seed, *(getattr(trial.point, key) for key in DATA_KEYS), trial.repetition]
        return int.from_bytes(hashlib.sha256(json.dumps(words).encode()).digest()[: SEED_BITS // 8])

    def data_of(self, trial: Trial) -> TrainingSet:
        point, seed = trial.point, self.seed_of(trial)
        target = random_target(point.qubits, seed) if self.target is None else self.target
        if self.target_circuit is not None and self.backends[point.backend].kind != "exact":
            target = self.target_circuit  # it can shorten the circuits that prepare the outputs
        return random_training_set(target, **trial.point.design, seed=seed)

    def train(self, trial: Trial, progress: bool | None = False, **options: Any) -> TrainingResult:
        result = train(
            self.data_of(trial),
            backend=self.backends[trial.point.backend],
            seed=self.seed_of(trial),
            progress=progress,
            **trial.point.choices,
            **options,
        )
        if result.stop_reason == StopReason.INTERRUPTED:
            raise KeyboardInterrupt  # half a trial must not be stored as a whole one
        return result

    def measure(self, trial: Trial, **options: Any) -> Measures:
        began = time.perf_counter()
        result = self.train(trial, **options)
        geometry = result.data.geometry
        assert result.risk is not None
        # tol 0 means "take every step", and would otherwise leave every trial unconverged.
        converged = result.converged or (trial.point.tol == 0 and result.loss <= DEFAULT_TOL)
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


def run_batch(trainer: Trainer, trials: Sequence[Trial], threads: int) -> list[Measures | str]:
    """Run trials in a worker. One that fails gives the cause in place of its measures."""
    import numba

    if trainer.version != __version__:
        raise RunError(
            f"A worker has qnfl-qiskit {__version__}, and the study runs on {trainer.version}. "
            "Install the same version on every machine."
        )
    outcomes: list[Measures | str] = []
    # Unlike the engine's, the last digits of BLAS depend on the number of its threads.
    with _ONE_BATCH_AT_A_TIME, threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore", Notice)
        numba.set_num_threads(threads)
        for trial in trials:
            try:
                outcomes.append(trainer.measure(trial))
            except (InputError, RunError) as error:
                outcomes.append(str(error))
            except Exception as error:
                outcomes.append(f"{type(error).__name__}: {error}")
    return outcomes
