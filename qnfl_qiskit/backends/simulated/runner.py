"""What simulators share: their shot noise, and the checkpoints from which a run is replayed."""

import json
from abc import abstractmethod
from collections import deque
from collections.abc import Callable
from functools import partial
from itertools import takewhile

import numpy as np

from qnfl_qiskit.backends.requests import Question, Request
from qnfl_qiskit.backends.runner import Runner, Task
from qnfl_qiskit.backends.work import Work
from qnfl_qiskit.circuits.counts import Counts
from qnfl_qiskit.storage.checkpoints import Checkpoints
from qnfl_qiskit.storage.identity import fingerprint
from qnfl_qiskit.support.errors import InputError
from qnfl_qiskit.support.seeds import stream

_SHOTS_AT_ONCE, _MOST_SHOTS = 2**21, 10**10


class SimulatedRunner(Runner):
    """A run that was cut short starts again from its seed, and is given the shots that it had.

    So no optimizer has to save its state, and the result is that of an unbroken run.
    """

    def __init__(self, work: Work) -> None:
        super().__init__()
        self._rng = stream(work.seed, "shots")
        self._checkpoints = None if work.folder is None else Checkpoints(work.folder)
        self._simulated = 0
        self._unsaved: list[tuple[str, dict, list[np.ndarray]]] = []
        self._saved: deque[tuple[str, dict, list[np.ndarray]]] = deque()
        for arrays in self._checkpoints.load("jobs") if self._checkpoints else ():
            for job, (request, state) in enumerate(json.loads(str(arrays["jobs"]))):
                names = takewhile(arrays.__contains__, (f"{job}-{i}" for i in range(len(arrays))))
                self._saved.append((request, state, [arrays[name] for name in names]))

    def answer(self, request: Question) -> list[Counts] | np.ndarray:
        if not isinstance(request, Request):
            return super().answer(request)
        rows = sum(len(each.rows) * len(self.compiled(each.circuits)) for each in request.parts)
        if request.shots * rows <= _SHOTS_AT_ONCE:
            return self._counts(request)
        return self._many_counts(request, rows)

    def _many_counts(self, request: Request, rows: int) -> list[Counts]:
        """Draw a large job's shots in instalments, so that memory does not grow with them."""
        most = max(1, _SHOTS_AT_ONCE // rows)
        if rows * request.shots > _MOST_SHOTS:
            raise InputError(
                f"A job of {rows * request.shots:,} shots would take hours to simulate. The limit "
                f"is {_MOST_SHOTS:,}: ask for fewer shots."
            )
        jobs, total = self.jobs + 1, self._counts(request._replace(shots=most))
        for done in range(most, request.shots, most):
            self.save_progress()
            more = self._counts(request._replace(shots=min(most, request.shots - done)))
            total = list(map(Counts.added, zip(total, more, strict=True)))
        self._count_as(jobs)
        return total

    def _count_as(self, jobs: int) -> None:
        self.jobs = jobs

    @abstractmethod
    def _simulate(self, tasks: list[Task], shots: int) -> list[np.ndarray]: ...

    def _run(self, tasks: list[Task], shots: int) -> list[np.ndarray]:
        return self._count_job(self._replayed(tasks, shots, partial(self._simulate, tasks, shots)))

    def _replayed(
        self, tasks: list[Task], shots: int, simulate: Callable[[], list[np.ndarray]]
    ) -> list[np.ndarray]:
        """Return the saved outcomes of the next job, or else simulate it."""
        if self._checkpoints is None:
            return simulate()
        request = f"{self._simulated} {shots} {fingerprint(*(rows for _, rows in tasks))}"
        # A job that is skipped measured where an interrupted run had got to.
        while self._saved:
            saved, state, outcomes = self._saved.popleft()
            if saved == request:
                self._rng.bit_generator.state = state
                self._simulated += 1
                return outcomes
        outcomes = simulate()
        self._simulated += 1
        self._unsaved.append((request, self._rng.bit_generator.state, outcomes))  # type: ignore[arg-type]
        if self._checkpoints.is_due:
            self.save_progress()
        return outcomes

    def save_progress(self) -> None:
        if self._checkpoints is None or not self._unsaved:
            return
        arrays = {
            f"{job}-{task}": shots.astype(np.min_scalar_type(shots.max()))
            for job, (_, _, outcomes) in enumerate(self._unsaved)
            for task, shots in enumerate(outcomes)
        }
        jobs = json.dumps([each[:2] for each in self._unsaved])
        self._checkpoints.save(
            f"jobs-{self._simulated - len(self._unsaved):09}", jobs=jobs, **arrays
        )
        self._unsaved.clear()
