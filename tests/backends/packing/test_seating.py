"""Random demands, of which every shot is traced from its seat back to its row."""

from collections import Counter, defaultdict
from itertools import combinations

import numpy as np
import pytest

from qnfl_qiskit.backends import jobs as limits
from qnfl_qiskit.backends.packing.chip import Chip
from qnfl_qiskit.backends.packing.demand import Demand
from qnfl_qiskit.backends.packing.limits import ChipLimits
from qnfl_qiskit.backends.packing.seating import Terms, seat
from qnfl_qiskit.backends.twirling import Twirling
from qnfl_qiskit.compiling.native import Compiler
from tests.backends.circuits import probe, random_rows

TERMS = Terms(Twirling(), None, 250e-6)


@pytest.fixture(scope="module")
def chip(fez):
    return Chip("fez", fez, ChipLimits(max_copies=7), None)


@pytest.fixture(scope="module")
def circuits(fez):
    return Compiler(fez).compile([probe(2), probe(3), probe(5)])


def everywhere(tiling, _):
    return list(tiling.places)


def demand_of(circuits, rows, shots, parts=1, compares_rows=False, **more):
    tasks = [(each, random_rows(rows, each.num_parameters)) for each in circuits] * parts
    return Demand(tasks, [*range(len(circuits))] * parts, shots, compares_rows, **more)


def shots_by(job_list, *names):
    found = Counter()
    for job in job_list:
        for line in job.table:
            demand = list(job.demands)[line["demand"]]
            found[demand, *(int(line[name]) for name in names)] += int(line["kept"])
    return +found


@pytest.mark.parametrize("seed", range(24))
def test_every_row_gets_exactly_its_own_shots_within_the_limits(chip, circuits, seed, monkeypatch):
    rng = np.random.default_rng(seed)
    monkeypatch.setattr(limits, "MAX_EXECUTIONS", rng.choice([3000, 10**7]))
    terms = Terms(Twirling(seed % 3 == 0), rng.choice([None, 40]), 250e-6)
    demands = [
        demand_of(
            [circuits[n] for n in rng.integers(3, size=rng.integers(1, 4))],
            *map(int, (rng.choice([1, 2, 9]), rng.choice([1, 30, 250, 997]), rng.integers(1, 3))),
            compares_rows=rng.random() < 0.3,
        )
        for _ in range(rng.choice([1, 3, 12]))
    ]
    jobs = seat(demands, chip, terms, everywhere if seed % 4 else None)
    for job in jobs:
        assert job.rows * job.shots <= limits.MAX_EXECUTIONS
        assert job.rows <= (terms.max_rows or np.inf)
        assert terms.twirling.rounded(job.shots) == job.shots
        assert job.shares.sum() == pytest.approx(1)
        assert all(len({each.place for each in layer}) == len(layer) for layer in job.layers)
        # Each line "reads" a number that tells its first angle, and so its row.
        firsts = np.concatenate([each.angles[:, 0] for each in job.seats])
        outcomes = np.tile((1e6 * firsts).astype(np.uint64)[:, None], job.shots)
        for demand, number in job.demands.items():
            own = job.table["demand"] == number
            demand.take(job.table[own], outcomes[own])
    for demand in demands:
        assert demand.is_met
        for (_, rows), counts in zip(demand.tasks, demand.counts(), strict=True):
            assert counts.totals().tolist() == [demand.shots] * len(rows)
            assert np.array_equal(counts.outcomes, (1e6 * rows[counts.settings, 0]).astype("u8"))
            assert (counts.places is None) == (seed % 4 == 0)


@pytest.mark.parametrize("samples", [1, 2, 3, 9])
def test_a_loss_and_its_floor_meet_the_same_places_in_the_same_shares(chip, circuits, samples):
    demand = demand_of(circuits[:1] * samples, 1, 5000, parts=2)
    found = shots_by(seat([demand], chip, TERMS, everywhere), "task", "place")
    assert len({place for *_, place in found}) >= 6
    for (_, task, place), shots in found.items():
        assert found[demand, (task + samples) % (2 * samples), place] == shots


def test_rows_that_are_compared_meet_all_places_alike_and_others_are_dealt_whole(chip, circuits):
    for compares_rows, places_of_a_row in ((True, 7), (False, 1)):
        demand = demand_of(circuits[:1], 21, 700, compares_rows=compares_rows)
        found = shots_by(seat([demand], chip, TERMS, everywhere), "row", "place")
        assert (len(found), set(found.values())) == (21 * places_of_a_row, {700 / places_of_a_row})


@pytest.mark.parametrize(("points", "repetitions"), [(2, 21), (7, 7), (5, 14)])
def test_every_point_meets_every_place_about_as_often(chip, circuits, points, repetitions):
    demands = [
        demand_of(circuits[:1], 16, 200, point=point, owner=f"{point}-{repetition}")
        for repetition in range(repetitions)
        for point in range(points)
    ]
    met = defaultdict(Counter)
    for demand, place in shots_by(seat(demands, chip, TERMS, everywhere), "place"):
        met[demand.point][place] += 1
    for counts in met.values():
        assert len(counts) >= 6
        assert max(counts.values()) <= repetitions / 7 + 1


def test_unequal_trials_keep_the_chip_busy(chip, circuits):
    rng = np.random.default_rng(1)
    demands = [demand_of(circuits[1:2], 16, int(rng.integers(150, 600))) for _ in range(100)]
    (job,) = seat(demands, chip, TERMS, everywhere)
    assert sum(16 * each.shots for each in demands) > 0.85 * 7 * job.rows * job.shots


def test_a_job_ends_between_lanes_so_that_a_resume_cannot_part_them(chip, circuits):
    demands = [demand_of(circuits[:1], 3, 100, parts=2) for _ in range(21)]
    jobs = seat(demands, chip, TERMS._replace(max_rows=10), everywhere)
    assert len(jobs) == 3
    assert not any(a.demands.keys() & b.demands for a, b in combinations(jobs, 2))
