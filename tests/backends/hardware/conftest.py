import numpy as np
import pytest

from tests.backends.paid import three_jobs

_unbroken = []


@pytest.fixture
def unbroken(ibm, tmp_path_factory):
    if not _unbroken:
        _unbroken.append(three_jobs(tmp_path_factory.mktemp("unbroken"))[0])
        ibm.reset()
    return _unbroken[0]


@pytest.fixture
def finish(ibm, unbroken, tmp_path):
    def run_and_compare(paid=3, **options):
        outcomes, runner = three_jobs(tmp_path, **options)
        assert np.array_equal(outcomes, unbroken)
        assert len(ibm.paid_jobs) == paid
        assert (runner.jobs, runner.shots, runner.qpu_seconds) == (3, 600, 3.0 * paid)

    return run_and_compare
