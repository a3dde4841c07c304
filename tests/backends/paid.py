"""Short paid runs, in this process or in one that is to be killed."""

import sys
from pathlib import Path

import numpy as np

from qnfl_qiskit.backends.names import resolve_backend
from tests.backends.circuits import probe, random_rows


def three_jobs(folder, backend="ibm", shots=100, nudge=0.0, **options):
    """Like a training: a planned run in which each job's angles depend on the last one's shots."""
    with resolve_backend(backend).open(folder=folder, **options) as runner:
        (circuit,) = runner.compiled("probe", lambda: [probe()])
        runner.plan([circuit], jobs=3, shots=6 * shots)
        rows, seen = random_rows(2), []
        for _ in range(3):
            (outcomes,) = runner.run([(circuit, rows + nudge)], shots)
            rows = rows + outcomes.mean() / 10
            seen.append(outcomes)
    return np.array(seen), runner


def one_job(folder, backend="ibm", rows=None, shots=100, **options):
    """Like one value of a loss: a job without a plan."""
    with resolve_backend(backend).open(folder=folder, **options) as runner:
        (circuit,) = runner.compiled("probe", lambda: [probe()])
        (outcomes,) = runner.run([(circuit, random_rows(2) if rows is None else rows)], shots)
    return outcomes, runner


if __name__ == "__main__":
    three_jobs(Path(sys.argv[1]))
