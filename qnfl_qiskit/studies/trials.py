"""One trial of a study, which its grid point, its repetition and the study's seed fix."""

import threading
import time
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from qnfl_qiskit import __version__
from qnfl_qiskit.backends.backend import Backend
from qnfl_qiskit.backends.work import Wallet
from qnfl_qiskit.data.generators import drawn_target, random_training_set
from qnfl_qiskit.data.training_set import TrainingSet
from qnfl_qiskit.grid import grid_options
from qnfl_qiskit.optimize.monitor import StopReason
from qnfl_qiskit.options import DEFAULT_TOL, Group, design_of
from qnfl_qiskit.storage.identity import digest
from qnfl_qiskit.studies.circuits import CircuitLearner
from qnfl_qiskit.studies.learner import Learner
from qnfl_qiskit.studies.networks import NetworkLearner
from qnfl_qiskit.studies.sources import Label, Source
from qnfl_qiskit.support.display import counted
from qnfl_qiskit.support.errors import InputError, Notice, RunError
from qnfl_qiskit.support.seeds import SEED_BITS, stream
from qnfl_qiskit.training.driver import Setup, run_training

PAID_TRIALS = "hardware"

_CIRCUIT_KEYS = ("ansatz", "initial_circuit")

# A Dask worker may have several threads, but circuits and kernels are not shared safely.
_ONE_BATCH_AT_A_TIME = threading.Lock()


class GridPoint(dict[str, Any]):
    """A value for each key, with the defaults filled in. Keys that its backend ignores are None."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(tuple(self.values()))

    def words(self, *groups: Group, files: bool = True) -> list[Any]:
        """What identifies it by these keys: those of format 1 by their place, others by name."""
        return [
            self[name] if option.format == 1 else [name, self[name]]
            for name, option in grid_options().items()
            if option.group in groups
            and option.counts(self[name])
            and (files or option.type is not Path)
        ]


class Trial(NamedTuple):
    point: GridPoint
    repetition: int

    def paid_folder(self, study: Path) -> Path:
        """Each paid trial has a run folder of its own, with its job journal."""
        name = digest(self.point.words("data", "ansatz", "backend", "training", "network"), 12)
        return study / PAID_TRIALS / f"{name}-{self.repetition}"


class Measures(NamedTuple):
    """What is stored of a trial."""

    seed: int
    loss: float
    risk: float | None
    expected_risk: float | None
    bound: float | None
    converged: bool
    stop_reason: str
    loss_stderr: float
    noise_floor: float
    risk_deviation: float | None
    known_dimension: int | None
    condition_number: float | None
    evaluations: int
    total_shots: int
    jobs: int
    qpu_seconds: float
    training_seconds: float
    seconds: float
    starts: int
    cnots: int | None
    bound_applies: bool
    gradient_variance: float | None
    validation_loss: float | None = None
    floor: float | None = None
    least_risk: float | None = None
    choi_distance: float | None = None


@dataclass(frozen=True, eq=False)
class Experiment:
    """What all trials of a study share. It is all that a worker needs besides the trials."""

    seed: int
    backends: dict[str, Backend]
    sources: dict[Label, Source]
    measures_gradient: bool = True
    version: str = __version__

    def seed_of(self, trial: Trial) -> int:
        """Only the data keys count, so that all optimizers and noises meet the same problems."""
        point = GridPoint(trial.point, noise=None)
        words = [self.seed, *point.words("data", files=False), trial.repetition]
        return int(digest(words, SEED_BITS // 4), 16)

    def sources_of(self, point: GridPoint) -> dict[str, Source]:
        return {key: each for (key, name), each in self.sources.items() if point[key] == name}

    def for_points(self, points: set[GridPoint]) -> "Experiment":
        """Keep what these need. Above all, a real device's object holds the user's token."""
        backends = {point["backend"]: self.backends[point["backend"]] for point in points}
        used = {(key, point[key]) for point in points for key in self.sources_of(point)}
        return replace(self, backends=backends, sources={each: self.sources[each] for each in used})

    def learner_of(self, point: GridPoint) -> Learner:
        own = self.sources_of(point)
        circuits = {key: own[key].ansatz if key in own else None for key in _CIRCUIT_KEYS}
        kind = CircuitLearner if point["widths"] is None else NetworkLearner
        return kind(point | circuits | {"backend": self.backends[point["backend"]]})

    def data_of(self, trial: Trial) -> TrainingSet:
        return self._drawn(trial)[0]

    def _drawn(self, trial: Trial) -> tuple[TrainingSet, Callable[[], TrainingSet | None]]:
        """Return the trial's pairs, and what gives those that are held out.

        Of the user's own samples, each trial draws as many as its point asks for.
        """
        point, seed = trial.point, self.seed_of(trial)
        sources, noise = self.sources_of(point), point["noise"] or 0
        own, known = sources.get("data"), sources.get("target") or sources.get("data")
        target = None
        if known is not None and known.target is not None:
            matrix, circuit = known.target
            # A circuit can shorten those that prepare the outputs, but takes time to multiply out.
            needs_no_circuits = self.backends[point["backend"]].has_amplitudes
            is_enough = matrix is not None and (circuit is None or needs_no_circuits)
            target = matrix if is_enough else circuit
        if own is not None and own.pairs is not None:
            data = own.pairs if target is None else own.pairs.with_target(target)
        else:
            target = drawn_target(point["qubits"], seed) if target is None else target
            if own is None:
                data = random_training_set(target, **design_of(point), noise=noise, seed=seed)
                return data, partial(data.held_out_for, seed)
            data = TrainingSet.from_target(target, own.inputs)
        if (point["samples"] or 0) > len(data):
            raise InputError(f"{own.name} holds only {counted(len(data), 'sample')}.")
        order = stream(seed, "data").permutation(len(data))
        chosen, spare = np.split(order, [point["samples"] or len(data)])
        held_out = partial(data.held_out_for, seed, spare.tolist())
        return data[np.sort(chosen)].with_noise(noise), held_out

    def setup_of(self, trial: Trial) -> Setup:
        return self.learner_of(trial.point).setup(*self._drawn(trial))

    def train(
        self,
        trial: Trial,
        out: Path | None = None,
        wallet: Wallet | None = None,
        progress: bool | None = False,
    ) -> Any:
        """Return a `TrainingResult`, or a dissipative network's `Fit`."""
        setup = self.setup_of(trial)
        result = run_training(setup, out, self.seed_of(trial), wallet or Wallet(), None, progress)
        if result.stop_reason == StopReason.INTERRUPTED:
            raise KeyboardInterrupt  # half a trial must not be stored as a whole one
        return result

    def measure(self, trial: Trial, **options: Any) -> Measures:
        began = time.perf_counter()
        result = self.train(trial, **options)
        own = self.learner_of(trial.point).measures(result, self.measures_gradient)
        # tol 0 means "take every step", and would otherwise leave every trial unconverged.
        excess = own["loss"] - (own["floor"] or 0)
        converged = result.converged or (trial.point["tol"] == 0 and excess <= DEFAULT_TOL)
        shared = {
            "seed": result.seed,
            "risk": result.risk,
            "converged": bool(converged),
            "stop_reason": result.stop_reason.value,
            "evaluations": int(result.evaluations),
            "total_shots": int(result.shots),
            "jobs": int(result.jobs),
            "qpu_seconds": float(result.qpu_seconds),
            "training_seconds": result.seconds,
            "seconds": time.perf_counter() - began,
        }
        return Measures._make(map((own | shared).get, Measures._fields))


def run_batch(
    experiment: Experiment, trials: Sequence[Trial], threads: int | None
) -> list[Measures | str]:
    """Run trials in a worker. One that fails gives the cause in place of its measures.

    `threads` are the engine's, and None leaves them as they are.
    """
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
        numba.set_num_threads(threads or numba.get_num_threads())
        for trial in trials:
            try:
                outcomes.append(experiment.measure(trial))
            except (InputError, RunError) as error:
                outcomes.append(str(error))
            except Exception as error:
                outcomes.append(f"{type(error).__name__}: {error}")
    return outcomes
