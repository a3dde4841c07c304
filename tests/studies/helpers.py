"""What the tests of studies share."""

import csv
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import Future
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import pytest

from qnfl_qiskit.studies import sweep as sweep_module
from qnfl_qiskit.studies.workers import WorkerDied

ROOT = Path(__file__).parents[2]
GUARD = "from tests.backends.loopback import guard_sockets; guard_sockets()"


class InlineWorkers:
    """Runs batches in this process, since real workers take seconds to start."""

    threads = 1

    def __init__(self):
        self.batches = []
        self.dies_on = lambda trials: False

    def capacity(self):
        return 2

    def submit(self, function, experiment, trials, threads):
        import numba

        self.batches.append(trials)
        future = Future()
        if self.dies_on(trials):
            future.set_exception(WorkerDied())
        else:
            future.set_result(function(experiment, trials, numba.get_num_threads()))
        return future

    def result(self, future):
        return future.result()

    def close(self):
        pass


@pytest.fixture
def inline(monkeypatch):
    """Sweeps run in this process, and draw nothing."""
    workers = InlineWorkers()
    monkeypatch.setattr(sweep_module, "LocalWorkers", lambda *_: workers)
    monkeypatch.setattr(sweep_module, "draw_study", lambda _: [])
    return workers


def read_csv(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def timeless(folder):
    """The rows of trials.csv, without the columns that hold times."""
    rows = read_csv(Path(folder) / "trials.csv")
    return [{key: row[key] for key in row if not key.endswith("seconds")} for row in rows]


def stored(folder):
    with suppress(sqlite3.OperationalError):
        uri = f"file:{folder}/trials.sqlite?mode=rw"
        with closing(sqlite3.connect(uri, uri=True)) as connection:
            return connection.execute("SELECT count(*) FROM trials").fetchone()[0]
    return 0


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return value


@contextmanager
def running(main, *arguments, **options):
    """Run a module's `main` in a process that can reach only this machine, and kill it after."""
    code = f"{GUARD}; from {main} import main; main()"
    command = [sys.executable, "-c", code, *map(str, arguments)]
    with subprocess.Popen(command, cwd=ROOT, text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()
