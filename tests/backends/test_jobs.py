import numpy as np
import pytest

from qnfl_qiskit.backends import jobs as requests
from qnfl_qiskit.backends.jobs import Job, split_rows, split_shots
from tests.backends.circuits import probe, random_rows


@pytest.mark.parametrize("seed", range(20))
def test_splitting_keeps_every_row_in_order_and_within_the_limits(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    monkeypatch.setattr(requests, "MAX_ANGLES", 60)
    shots, max_rows = int(rng.integers(1, 3_000_000)), [None, 7][seed % 2]
    tasks = [(probe(n), random_rows(rng.integers(1, 30), n, seed)) for n in rng.integers(1, 6, 4)]
    jobs = split_rows(tasks, shots, max_rows, 1)

    def single_rows(tasks):
        return [(id(circuit), *row) for circuit, rows in tasks for row in rows]

    assert [row for job in jobs for row in single_rows(job.tasks)] == single_rows(tasks)
    for job in jobs:
        assert 0 < job.rows <= min(10_000_000 // shots, max_rows or np.inf)
        assert sum(rows.size for _, rows in job.tasks) <= 60


def test_only_work_past_a_limit_is_split():
    assert len(split_rows([(probe(), random_rows(1000))], 10_000, None, 1)) == 1
    assert len(split_rows([(probe(), random_rows(1001))], 10_000, None, 1)) == 2
    assert len(split_rows([(probe(), random_rows(1000))], 10_000, None, 500)) == 2
    assert split_shots(10_000_000) == [10_000_000]
    assert split_shots(20_000_002) == [6_666_667, 6_666_667, 6_666_668]


def test_a_circuits_gates_and_fixed_angles_are_part_of_a_request():
    def described(circuit):
        return Job([(circuit, np.empty((1, 0)))], 10).description

    row = random_rows(1)[0]
    exact, angles = described(probe().assign_parameters(row))
    other_exact, other_angles = described(probe().assign_parameters(row + 0.01))
    assert exact == other_exact
    assert np.abs(angles - other_angles).max() == pytest.approx(0.01)
    assert described(probe().assign_parameters(row).reverse_bits())[0] != exact
