"""Short paid runs, in this process or in one that is to be killed."""

import sys
from pathlib import Path

import numpy as np

from qnfl_qiskit.backends.hardware.ledger import Ledger
from qnfl_qiskit.backends.requests import Batch, Circuits, Plan
from qnfl_qiskit.backends.work import Wallet
from tests.backends.circuits import compiled, opened, probe, random_rows


def steps(runner, shots, nudge=0.0):
    """Like a training: a planned run in which each job's angles depend on the last one's shots."""
    circuits = Circuits("probe", lambda: [probe()])
    runner.announce(Plan(circuits, [Batch(3, 6, shots)]))
    (circuit,) = runner.compiled(circuits)
    rows = random_rows(2)
    for _ in range(3):
        (outcomes,) = runner.run([(circuit, rows + nudge)], shots)
        rows = rows + outcomes.mean() / 10
        yield outcomes


def three_jobs(folder, backend="ibm", shots=100, nudge=0.0, **options):
    with opened(backend, folder=folder, **options) as runner:
        return np.array(list(steps(runner, shots, nudge))), runner


def one_job(folder, backend="ibm", rows=None, shots=100, **options):
    """Like one value of a loss: a job without a plan."""
    with opened(backend, folder=folder, **options) as runner:
        (circuit,) = compiled(runner, probe())
        (outcomes,) = runner.run([(circuit, random_rows(2) if rows is None else rows)], shots)
    return outcomes, runner


def spent_seconds(folder):
    """What counts against a cap, over all journals below the folder."""
    ledger = Ledger(Wallet(), 0, folder)
    for journal in folder.rglob("journal"):
        ledger.journal(journal.parent)
    return ledger.spent_seconds


if __name__ == "__main__":
    three_jobs(Path(sys.argv[1]))
