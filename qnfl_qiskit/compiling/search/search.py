"""The search itself: rounds of independent walks, and the best circuit at each count so far."""

import json
import math
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numba
import numpy as np

from qnfl_qiskit.compiling.search.gates import Gates, draft_of, gates_of_draft, polished
from qnfl_qiskit.compiling.search.goal import RESOLVED, Draft, Goal
from qnfl_qiskit.compiling.search.rotations import WIDTH
from qnfl_qiskit.compiling.search.starts import generic_cnots, generic_fit, generic_work, refitted, synthesized
from qnfl_qiskit.compiling.search.walk import Walk, advance, undominated
from qnfl_qiskit.support.threads import one_blas_thread

# By qubits: the walks, and the work without a shorter circuit after which a search ends.
_WALKS = (1, 1, 1, 4, 8, 16, 16)
_PATIENCE = (0, 0, 0.02, 0.25, 6.0, 30.0, 30.0)
_TURN = (0, 0, 0.004, 0.008, 0.04, 0.08, 0.08)
NEAR = 3e-6  # an error from which double precision may still reach any tolerance
_POLISH_STEPS = 30
_MOST_POLISHED_CNOTS = 100

Task = Callable[[], Walk]


@dataclass(eq=False)
class Search:
    """All that a search knows. Each round depends on that and the seed alone, never on threads.

    Attributes:
        best: The shortest circuit within the tolerance, checked in double precision.
        drafts: The circuit of least error at each count.
        work, improved_at: The work in all, and at the last shorter circuit.
    """

    goal: Goal
    seed: int
    best: Gates
    drafts: dict[int, Draft] = field(default_factory=dict)
    walks: list[Walk] = field(default_factory=list)
    rounds: int = 0
    moves: int = 0
    work: float = 0.0
    improved_at: float = 0.0
    generic_work: float = 0.0

    @classmethod
    def start(cls, goal: Goal, seed: int, given: Sequence[Gates] = ()) -> "Search":
        """Begin with an exact circuit, one without CNOTs, and any that the user has."""
        exact = [gates for gates in given if gates.error <= goal.tol]
        if not exact or exact[0].cnots > 4**goal.qubits / 2:
            exact.append(synthesized(goal))
        search = cls(goal, seed, min(exact, key=lambda gates: gates.cnots))
        short = [gates for gates in given if gates.cnots <= _MOST_POLISHED_CNOTS]
        search._take([search._generic(0, index) for index in range(4)], are_generic=True)
        search._take([Walk({}, found=[refitted(goal, draft_of(each))[0] for each in short])], True)
        return search

    def run_briefly(self, patience: float) -> None:
        """Walk on this thread alone, until this much work has brought no shorter circuit."""
        self._take([self._generic(0, 0)], are_generic=True)
        self.walks = [Walk({})]
        while self.best.cnots and self.work - self.improved_at < patience:
            known = {**self.drafts, self.best.cnots: draft_of(self.best)}
            self._take([advance(self.goal, self.walks[0], known, patience / 2, self._rng(0))], False)

    def run(
        self,
        effort: float = 1.0,
        seconds: float | None = None,
        after_round: Callable[[], None] = lambda: None,
    ) -> None:
        """Go on for so many seconds, or else until `effort` is spent without a shorter circuit.

        After Ctrl-C, which is passed on, the state is that after the last whole round.
        """
        goal = self.goal
        deadline = math.inf if seconds is None else time.monotonic() + seconds
        patience = effort * _PATIENCE[goal.qubits] if seconds is None else math.inf
        cores = numba.get_num_threads()
        # A time limit gives up on equal results anyway, so it suits the walks to the machine.
        walks = _WALKS[goal.qubits] if seconds is None else max(cores, 4)
        self.walks += [Walk({})] * (walks - len(self.walks))
        goal.stop[0] = False
        with ThreadPoolExecutor(cores) as pool, one_blas_thread(128, beside_engine=True):
            while self.best.cnots and self.work - self.improved_at < patience:
                if time.monotonic() >= deadline:
                    break
                generic = self._generic_tasks()
                try:
                    futures = [pool.submit(task) for task in generic or self._walk_tasks()]
                    left = None if seconds is None else min(deadline - time.monotonic(), 1e6)
                    goal.stop[0] = bool(wait(futures, left).not_done)
                except KeyboardInterrupt:
                    goal.stop[0] = True
                    raise
                self._take([future.result() for future in futures], bool(generic))
                after_round()
        goal.stop[0] = False

    def front(self, given: Sequence[Gates] = ()) -> list[Gates]:
        """Return circuits of ever more CNOTs and ever less error. The last is within the tolerance."""
        goal, points = self.goal, list(given)
        steps = _POLISH_STEPS if self.best.cnots <= _MOST_POLISHED_CNOTS else 0
        with one_blas_thread(128, beside_engine=True):
            best = polished(self.best, goal, steps)
            for draft in undominated(self.drafts, goal.tol):
                if draft.cnots < best.cnots:
                    points.append(polished(gates_of_draft(draft), goal))
        front: list[Gates] = []
        for point in sorted([*points, best], key=lambda point: (point.cnots, point.error)):
            if not front or front[-1].error > max(point.error, goal.tol):
                front.append(point)
        return front

    def _walk_tasks(self) -> list[Task]:
        known = dict(self.drafts)
        if self.best.cnots not in known and self.best.cnots <= _MOST_POLISHED_CNOTS:
            known[self.best.cnots] = draft_of(self.best)
        turn = _TURN[self.goal.qubits] * min(4, 1 + self.rounds / 20)
        return [
            partial(advance, self.goal, walk, known, turn, self._rng(index))
            for index, walk in enumerate(self.walks)
        ]

    def _generic_tasks(self) -> list[Task]:
        """Fit as many CNOTs as any target needs, if the walks have had their half of the work."""
        fewest, cost = generic_cnots(self.goal), 2 * generic_work(self.goal)
        if self.best.cnots <= fewest or self.work < 2 * self.generic_work + cost / 2:
            return []
        spare = 1 + fewest // 200 + int(self.generic_work / cost)
        counts = fewest, min(fewest + spare, self.best.cnots - 1)
        return [partial(self._generic, count, index) for index, count in enumerate(counts)]

    def _generic(self, cnots: int, index: int) -> Walk:
        draft, work = generic_fit(self.goal, cnots, self._rng(index))
        return Walk({}, found=[draft], moves=1, work=work)

    def _rng(self, index: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, self.rounds, index])

    def _take(self, walks: Sequence[Walk], are_generic: bool) -> None:
        drafts, best, tol = dict(self.drafts), self.best, self.goal.tol
        for walk in walks:
            for draft in walk.found:
                if draft.cnots not in drafts or draft.error < drafts[draft.cnots].error:
                    drafts[draft.cnots] = draft
        for count, draft in sorted(drafts.items()):
            is_new = draft is not self.drafts.get(count)
            if is_new and count < best.cnots and draft.error <= max(tol, NEAR):
                # A long circuit takes too long to polish, unless it only lacks the last digits.
                is_cheap = count <= _MOST_POLISHED_CNOTS or draft.error <= 100 * max(tol, RESOLVED)
                steps = _POLISH_STEPS * is_cheap * (not self.goal.stop[0])
                gates = polished(gates_of_draft(draft), self.goal, steps, enough=tol)
                if gates.error <= tol:
                    best = gates
                if gates.error <= tol or draft.error <= tol:
                    drafts[count] = draft_of(gates) if gates.cnots == count else draft
        work = sum(walk.work for walk in walks)
        if are_generic:
            self.generic_work += work
        else:
            self.walks = list(walks)
        self.rounds, self.work = self.rounds + 1, self.work + work
        self.moves += sum(walk.moves for walk in walks)
        if best is not self.best:
            self.improved_at = self.work
        self.drafts, self.best = {n: each for n, each in drafts.items() if n <= best.cnots}, best

    def as_arrays(self) -> dict[str, Any]:
        """Return the state, for `from_arrays`."""
        fronts = [self.drafts, *(walk.drafts for walk in self.walks)]
        drafts = [(owner, draft) for owner, front in enumerate(fronts) for draft in front.values()]
        counters = {name: value for name, value in vars(self).items() if np.isscalar(value)}
        notes = {
            "counters": counters,
            "walks": [(walk.stale, walk.weight) for walk in self.walks],
            "drafts": [(owner, len(each.table), each.cnots, each.error) for owner, each in drafts],
        }
        arrays = [array.ravel() for _, draft in drafts for array in (draft.table, draft.ends)]
        numbers = np.concatenate([np.zeros(0), *arrays])
        return {"notes": json.dumps(notes), "numbers": numbers, **self.best._asdict()}

    @classmethod
    def from_arrays(cls, goal: Goal, arrays: dict[str, np.ndarray]) -> "Search":
        notes, numbers = json.loads(str(arrays["notes"])), arrays["numbers"]
        best = polished(Gates(arrays["pairs"], arrays["angles"]), goal)
        search = cls(goal, best=best, **notes["counters"])
        search.walks = [Walk({}, *state) for state in notes["walks"]]
        fronts = [search.drafts, *(walk.drafts for walk in search.walks)]
        for owner, rows, cnots, error in notes["drafts"]:
            table, ends, numbers = np.split(numbers, np.cumsum([WIDTH * rows, 4 * goal.qubits]))
            fronts[owner][cnots] = Draft(table.reshape(-1, WIDTH), ends.reshape(-1, 4), cnots, error)
        return search
