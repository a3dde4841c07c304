"""The search itself: rounds of independent tasks, and the best circuit at each count so far."""

import json
import math
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import Any

import numba
import numpy as np

from qnfl_qiskit.compiling.search.gates import Gates, draft_of, gates_of_draft, merged, polished
from qnfl_qiskit.compiling.search.goal import RESOLVED, Draft, Goal
from qnfl_qiskit.compiling.search.pieces import (
    affordable_steps,
    first_verified,
    shortened_in_pieces,
)
from qnfl_qiskit.compiling.search.rotations import WIDTH
from qnfl_qiskit.compiling.search.starts import (
    generic_cnots,
    generic_fit,
    generic_work,
    refitted,
    synthesized,
)
from qnfl_qiskit.compiling.search.walk import Drafts, Walk, advance, undominated
from qnfl_qiskit.support.threads import one_blas_thread

# By qubits: the walks, the work of each in a round, and the work without a shorter circuit after
# which a search ends. A unit of work is about a second of one core.
_WALKS = (1, 1, 1, 4, 8, 16, 16)
_TURN = (0, 0, 0.004, 0.008, 0.04, 0.08, 0.08)
_PATIENCE = (0, 0, 0.02, 0.2, 10.0, 40.0, 40.0)
_MOST_PATIENCES = 4
_LONG = 40  # CNOTs, past which pieces are searched too
_MOST_WALKED = 100  # CNOTs, past which moves on a whole circuit are too slow

# Runs a task on each item, with a random stream of its own.
Spread = Callable[[Callable[[Any, np.random.Generator], Any], Sequence[Any]], list[Any]]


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
    drafts: Drafts = field(default_factory=dict)
    walks: list[Walk] = field(default_factory=list)
    rounds: int = 0
    moves: int = 0
    work: float = 0.0
    improved_at: float = 0.0
    generic_work: float = 0.0
    piece_work: float = 0.0

    @classmethod
    def start(cls, goal: Goal, seed: int, given: Sequence[Gates] = ()) -> "Search":
        """Begin with an exact circuit, one without CNOTs, and any that the user has."""
        exact = [gates for gates in given if gates.error <= goal.tol]
        if not exact or exact[0].cnots > 4**goal.qubits / 2:
            exact.append(synthesized(goal))
        search = cls(goal, seed, min(exact, key=lambda gates: gates.cnots))
        rng = np.random.default_rng(seed)
        drafts = [generic_fit(goal, 0, rng)[0] for _ in range(6)]
        short = [gates for gates in given if gates.cnots <= _MOST_WALKED]
        search._take([*drafts, *(refitted(goal, draft_of(gates))[0] for gates in short)], 0, 0.0)
        return search

    def run(
        self,
        effort: float = 1.0,
        seconds: float | None = None,
        after_round: Callable[[], None] = lambda: None,
    ) -> None:
        """Go on for so many seconds, or else until `effort` is spent without a shorter circuit.

        After Ctrl-C, which is passed on, the state is that after the last whole round.
        """
        goal, cores = self.goal, numba.get_num_threads()
        deadline = math.inf if seconds is None else time.monotonic() + seconds
        patience = effort * _PATIENCE[goal.qubits] if seconds is None else math.inf
        # A time limit gives up on equal results anyway, so it suits the walks to the machine.
        walks = _WALKS[goal.qubits] if seconds is None else max(cores, 4)
        self.walks += [Walk({})] * (walks - len(self.walks))

        def spread(task: Callable[..., Any], items: Sequence[Any]) -> list[Any]:
            rngs = np.random.default_rng([self.seed, self.rounds]).spawn(len(items))
            futures = [pool.submit(task, *each) for each in zip(items, rngs, strict=True)]
            # Short waits, since on some systems Ctrl-C does not end one.
            while wait(futures, min(0.2, max(0.01, deadline - time.monotonic()))).not_done:
                goal.stop[0] = time.monotonic() >= deadline
            return [future.result() for future in futures]

        with one_blas_thread(128, beside_engine=True), ThreadPoolExecutor(cores) as pool:
            goal.stop[0] = False
            try:
                while self.best.cnots and time.monotonic() < deadline:
                    if self.work >= min(self.improved_at + patience, _MOST_PATIENCES * patience):
                        break
                    self._next_round()(spread)
                    after_round()
            finally:
                goal.stop[0] = True

    def front(self, given: Sequence[Gates] = ()) -> list[Gates]:
        """Return circuits of ever more CNOTs and ever less error. The last is within `tol`."""
        goal, best = self.goal, self.best
        with one_blas_thread(128, beside_engine=True):
            points = [polished(best, goal, affordable_steps(goal, best.cnots))]
            shorter = [each for each in undominated(self.drafts, 0) if each.cnots < best.cnots]
            points += [polished(gates_of_draft(draft), goal) for draft in shorter]
        front: list[Gates] = []
        for point in sorted([*points, *given], key=lambda point: (point.cnots, point.error)):
            if not front or front[-1].error > max(point.error, goal.tol):
                front.append(point)
        return front

    def _next_round(self) -> Callable[[Spread], None]:
        """Choose the kind of round. No other kind takes more than about half of the work."""
        cnots, generic = self.best.cnots, generic_cnots(self.goal)
        cost = generic_work(self.goal)
        is_due = self.work >= 2 * self.generic_work + cost or (cost < 0.1 and not self.generic_work)
        if cnots > generic and is_due:
            return self._fit_generic
        is_open = cnots < generic or cost == math.inf
        if cnots > _LONG and is_open and self.work >= 2 * self.piece_work:
            return self._shorten_pieces
        return self._walk

    def _walk(self, spread: Spread) -> None:
        known = dict(self.drafts)
        if self.best.cnots <= _MOST_WALKED:
            known[self.best.cnots] = draft_of(self.best)._replace(error=0.0)
        turn = _TURN[self.goal.qubits] * min(4, 1 + self.rounds / 20)
        walks = spread(partial(advance, self.goal, known, turn), self.walks)
        found = chain.from_iterable(walk.found for walk in walks)
        self._take(found, sum(walk.moves for walk in walks), sum(walk.work for walk in walks))
        self.walks = walks

    def _fit_generic(self, spread: Spread) -> None:
        """Fit as many CNOTs as any target needs, and a few more: ever more while that fails."""
        fewest = generic_cnots(self.goal)
        spare = 1 + fewest // 200 + int(self.generic_work / (2 * generic_work(self.goal)))
        counts = fewest, min(fewest + spare, self.best.cnots - 1)
        drafts, work = zip(*spread(partial(generic_fit, self.goal), counts), strict=True)
        self._take(drafts, len(drafts), sum(work))
        self.generic_work += sum(work)

    def _shorten_pieces(self, spread: Spread) -> None:
        goal, count = self.goal, self.best.cnots
        rng = np.random.default_rng([self.seed, self.rounds])
        cuts = rng.choice(range(1, count), min(len(self.walks), count // _LONG) - 1, replace=False)
        task = partial(shortened_in_pieces, goal, 2 * _TURN[goal.qubits])
        parts, work = zip(*spread(task, self.best.split(sorted(cuts))), strict=True)
        whole = polished(merged(chain(*(part.steps() for part in parts)), goal.qubits), goal)
        self._take([], len(parts), sum(work), whole if whole.error <= goal.tol else None)
        self.piece_work += sum(work)

    def _take(
        self, found: Iterable[Draft], moves: int, work: float, exact: Gates | None = None
    ) -> None:
        """End a round with its drafts, or with a circuit that is known to be exact."""
        drafts, tol = dict(self.drafts), self.goal.tol
        for draft in found:
            held = drafts.get(draft.cnots)
            # One that only seemed exact must not keep the next from its check.
            if held is None or draft.error < max(held.error, tol, RESOLVED):
                drafts[draft.cnots] = draft
        new = [each for n, each in sorted(drafts.items()) if each is not self.drafts.get(n)]
        shorter = (draft for draft in new if draft.cnots < self.best.cnots)
        exact = exact or first_verified(self.goal, shorter)
        self.rounds, self.moves, self.work = self.rounds + 1, self.moves + moves, self.work + work
        if exact is not None and exact.cnots < self.best.cnots:
            self.best, self.improved_at = exact, self.work
        self.drafts = {count: each for count, each in drafts.items() if count < self.best.cnots}

    def as_arrays(self) -> dict[str, Any]:
        """Return the state, for `from_arrays`."""
        fronts = [self.drafts, *(walk.drafts for walk in self.walks)]
        drafts = [(owner, draft) for owner, front in enumerate(fronts) for draft in front.values()]
        notes = {
            "counters": {name: value for name, value in vars(self).items() if np.isscalar(value)},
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
            fronts[owner][cnots] = Draft(
                table.reshape(-1, WIDTH), ends.reshape(-1, 4), cnots, error
            )
        return search
