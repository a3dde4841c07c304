"""Hand a study's missing trials to workers in batches, and store what comes back."""

import heapq
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, wait

from qnfl_qiskit.studies.trials import Experiment, GridPoint, Measures, Trial, run_batch
from qnfl_qiskit.studies.workers import WorkerDied, Workers
from qnfl_qiskit.support.errors import RunError
from qnfl_qiskit.support.progress import say

Keep = Callable[[list[tuple[Trial, Measures]]], None]

# Long enough to hide the cost of a message, short enough that a kill loses next to nothing.
_BATCH_SECONDS = 0.3
_ATTEMPTS = 3
_MOST_DEATHS_IN_A_ROW = 10
_POLL_SECONDS = 1
_GOLDEN_RATIO = 0.6180339887


def missing_trials(done: Mapping[GridPoint, bytearray]) -> Iterator[Trial]:
    """Yield the trials that are not done, each point's spread evenly over the whole.

    Any stretch then costs the same, which makes the time left reliable, and a study that is cut
    short has results at all points.
    """

    def places(number: int, point: GridPoint) -> Iterator[tuple[float, int, Trial]]:
        flags, offset = done[point], number * _GOLDEN_RATIO % 1
        missing = (repetition for repetition, is_done in enumerate(flags) if not is_done)
        count = flags.count(0)
        for place, repetition in enumerate(missing):
            yield (place + offset) / count, number, Trial(point, repetition)

    return (each[-1] for each in heapq.merge(*map(places, range(len(done)), done)))


class Dispatcher:
    """Runs trials until each is stored or has failed. `failures` says why, for each point."""

    def __init__(self, experiment: Experiment, trials: Iterator[Trial], workers: Workers) -> None:
        self.failures: dict[GridPoint, list[str]] = {}
        self._experiment = experiment
        self._trials = trials
        self._workers = workers
        self._running: dict[Future, list[Trial]] = {}
        self._seconds: dict[GridPoint, float] = {}
        self._retries: deque[Trial] = deque()
        self._deaths: Counter[Trial] = Counter()
        self._deaths_in_a_row = 0

    def run(self, keep: Keep) -> None:
        self._fill()
        while self._running:
            ready = wait(self._running, _POLL_SECONDS, FIRST_COMPLETED).done
            finished: list[tuple[Trial, Measures]] = []
            try:
                for future in ready:
                    finished += self._collect(future)
                self._fill()  # first, so that no worker waits for the disk
            finally:
                keep(finished)

    def _fill(self) -> None:
        while len(self._running) < self._workers.capacity() and (batch := self._next_batch()):
            experiment = self._experiment.for_points({trial.point for trial in batch})
            future = self._workers.submit(run_batch, experiment, batch, self._workers.threads)
            self._running[future] = batch

    def _next_batch(self) -> list[Trial]:
        while self._retries:  # alone, to find out which trial kills its worker
            if self._is_hopeful((trial := self._retries.popleft()).point):
                return [trial]
        batch, seconds = [], 0.0
        for trial in self._trials:
            if self._is_hopeful(trial.point):
                batch.append(trial)
                seconds += self._seconds.get(trial.point, _BATCH_SECONDS)
                if seconds >= _BATCH_SECONDS:
                    break
        return batch

    def _collect(self, future: Future) -> list[tuple[Trial, Measures]]:
        batch = self._running.pop(future)
        try:
            outcomes = self._workers.result(future)
        except WorkerDied:
            self._retry(batch)
            return []
        self._deaths_in_a_row = 0
        finished = []
        for trial, outcome in zip(batch, outcomes, strict=True):
            if isinstance(outcome, str):
                self._fail(trial, outcome)
            else:
                usual = self._seconds.get(trial.point, outcome.seconds)
                self._seconds[trial.point] = (usual + outcome.seconds) / 2
                finished.append((trial, outcome))
        return finished

    def _retry(self, batch: list[Trial]) -> None:
        self._deaths_in_a_row += 1
        if self._deaths_in_a_row >= _MOST_DEATHS_IN_A_ROW + self._workers.capacity():
            raise RunError(
                f"{self._deaths_in_a_row} workers died in a row, most likely for lack of memory. "
                "The trials stored so far are safe. Run the same command with fewer workers."
            )
        say("A worker died. Its trials will run again.")
        self._deaths.update(batch)
        for trial in batch:
            if self._deaths[trial] < _ATTEMPTS:
                self._retries.append(trial)
            else:
                self._fail(trial, "Its worker died each time; if memory ran out, use fewer.")

    def _fail(self, trial: Trial, cause: str) -> None:
        causes = self.failures.setdefault(trial.point, [])
        causes.append(f"repetition {trial.repetition}: {cause}")

    def _is_hopeful(self, point: GridPoint) -> bool:
        return len(self.failures.get(point, ())) < _ATTEMPTS
