"""What a real device and its model share: deciding to pack, the price, and serving many runs."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from qiskit import QuantumCircuit
from qiskit.transpiler import Target

from qnfl_qiskit.backends.jobs import Load
from qnfl_qiskit.backends.packing.chip import Chip, Tiling
from qnfl_qiskit.backends.packing.demand import Demand, Forecast
from qnfl_qiskit.backends.packing.limits import ChipLimits
from qnfl_qiskit.backends.packing.seating import SharedJob, Terms, seat
from qnfl_qiskit.backends.requests import Plan, Request
from qnfl_qiskit.backends.runner import Runner
from qnfl_qiskit.backends.timing import SECONDS_PER_JOB
from qnfl_qiskit.backends.twirling import Twirling
from qnfl_qiskit.circuits.counts import Counts
from qnfl_qiskit.compiling.native import CircuitCost, Compiler
from qnfl_qiskit.support.errors import check_count
from qnfl_qiskit.support.limits import require_memory_for_shots

# The other places are worse than the best one, so packing must save this much to be worth it.
_LEAST_SECONDS, _LEAST_SHARE = 5.0, 0.25


class Price(NamedTuple):
    """Jobs, their device time in all and that of the longest, and the most circuits at once."""

    load: Load = Load(0, 0, 0, 0)
    seconds: float = 0.0
    longest: float = 0.0
    copies: int = 1

    def plus(self, jobs: Sequence[SharedJob], times: int = 1) -> "Price":
        more, load = Load.of_jobs(jobs), self.load
        totals = (old + times * new for old, new in zip(load[:3], more[:3], strict=True))
        return Price(
            Load(*totals, max(load.largest, more.largest)),  # type: ignore[call-arg]
            self.seconds + times * sum(job.seconds for job in jobs),
            max(self.longest, *(job.seconds for job in jobs)),
            max(self.copies, *(len(layer) for job in jobs for layer in job.layers)),
        )


class Client(Runner):
    """One run, whose requests can become demands."""

    twirling = Twirling()
    plan: Plan | None = None
    answered = 0

    def announce(self, plan: Plan | None) -> None:
        self.plan = plan

    def demand(self, request: Request) -> Demand:
        shots = self.twirling.rounded(check_count("shots", request.shots))
        tasks = self._checked(self._tasks(request))
        parts = [part.circuits for part in request.parts]
        lanes = [
            0 if part.compared == "circuits" else position
            for part in parts
            for position in range(len(self.compiled(part)))
        ]
        # Without a plan it is a loss of the user's, whose values and gradients are compared.
        compares = self.plan is None or self.plan.compares_rows
        return Demand(tasks, lanes, shots, compares or any(p.compared == "rows" for p in parts))

    def forecast(self, plan: Plan, answered: int) -> Forecast:
        batches = [each._replace(shots=self.twirling.rounded(each.shots)) for each in plan.batches]
        return Forecast(self.compiled(plan.circuits), batches, plan.compares_rows, answered)

    def _accept(self, demand: Demand) -> list[Counts]:
        counts = demand.counts()
        self.jobs += demand.jobs
        self.shots += sum(int(each.counts.sum()) for each in counts)
        return counts


class ChipRunner(Client):
    """Runs its own requests side by side where that saves time, and those of its guests."""

    limits = ChipLimits()
    _folder: Path | None = None
    _judged: tuple[Plan | None, bool] = None, False
    """The last plan, and whether it is packed."""

    @property
    @abstractmethod
    def target(self) -> Target: ...

    @cached_property
    def compiler(self) -> Compiler:
        return Compiler(self.target, self.limits.physical_qubits)

    @cached_property
    def chip(self) -> Chip:
        return Chip(str(self.device), self.target, self.limits, self._folder)

    def recall(self, demand: Demand) -> None:
        """Give the demand what has been paid for already."""

    @abstractmethod
    def deliver(self, demands: Sequence[Demand], packs: bool) -> None:
        """Run jobs until the demands are met."""

    def should_pack(self, waiting: Sequence[Demand], later: Sequence[Forecast]) -> bool:
        alone = self.price(waiting, later, packs=False)
        least = max(_LEAST_SECONDS, _LEAST_SHARE * alone.seconds)
        if self.limits.max_copies == 1 or alone.seconds - alone.load.jobs * SECONDS_PER_JOB < least:
            return False
        return alone.seconds - self.price(waiting, later, packs=True).seconds >= least

    def price(self, waiting: Sequence[Demand], later: Sequence[Forecast], packs: bool) -> Price:
        """Price the jobs for the demands that wait, and then round after round of the forecasts."""
        price = Price().plus(self._seat(waiting, packs)) if waiting else Price()
        ends = sorted({0, *(end for each in later for end in each.ends if end > 0)})
        for start, stop in pairwise(ends):
            demands = [demand for each in later if (demand := each.demand(start))]
            price = price.plus(self._seat(demands, packs), stop - start)
        return price

    def seconds_for(self, plan: Plan, circuits: Sequence[QuantumCircuit]) -> tuple[float, int]:
        whole = [Forecast(circuits, plan.batches, plan.compares_rows)]
        if not self.should_pack([], whole):
            return super().seconds_for(plan, circuits)
        price = self.price([], whole, packs=True)
        return price.seconds, price.copies

    def typical_cost(self, circuits: Sequence[QuantumCircuit], packs: bool) -> CircuitCost:
        """Return the cost of the circuit that errs most; if packed, on a middling place."""
        chip = self.chip
        worst = min(circuits, key=lambda circuit: chip.cost(circuit).success)
        if not packs or (tiling := chip.tiling(worst)) is None:
            return chip.cost(worst)
        middle = list(tiling.places)[len(tiling.places) // 2]
        return replace(chip.cost(worst), success=chip.success(worst, middle, chip.target))

    def _packs(self, demand: Demand) -> bool:
        """A plan is judged as a whole, so that all its jobs are packed or none."""
        return self.should_pack([demand], []) if self.plan is None else self._packs_plan(self.plan)

    def _packs_plan(self, plan: Plan) -> bool:
        if self._judged[0] is not plan:
            self._judged = plan, self.should_pack([], [self.forecast(plan, 0)])
        return self._judged[1]

    def _jobs(self, demands: Sequence[Demand], packs: bool, now: Target) -> list[SharedJob]:
        """Seat the demands on the places that work, by the calibration of `now`."""
        jobs = self._seat(demands, packs, now)
        require_memory_for_shots(max(job.shots * len(job.table) for job in jobs))
        if packs:
            self.chip.save()
        return jobs

    def _seat(
        self, demands: Sequence[Demand], packs: bool, now: Target | None = None
    ) -> list[SharedJob]:
        places_of = partial(self._working_places, now) if packs else None
        return seat(demands, self.chip, self._terms, places_of)

    def _working_places(
        self, now: Target | None, tiling: Tiling, circuit: QuantumCircuit
    ) -> list[int]:
        return [n for n in tiling.places if self.chip.success(circuit, n, now or self.target)]

    @property
    def _terms(self) -> Terms:
        return Terms(self.twirling, None, self.repetition_delay)
