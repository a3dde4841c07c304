"""Real worker processes and a real Dask cluster, with processes killed midway."""

import itertools
import json
import os
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from types import SimpleNamespace

import psutil
import pytest

import qnfl_qiskit as qnfl
from qnfl_qiskit.studies import sweep as sweep_module
from qnfl_qiskit.studies import workers
from tests.studies.helpers import InlineWorkers, running, stored, timeless, wait_until

STUDY = {"qubits": 2, "rank": [1, 2], "samples": 2, "repetitions": 400, "seed": 3}
ENDLESS = {**STUDY, "repetitions": 10**6}
ON_LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


@pytest.fixture(autouse=True)
def no_figures(monkeypatch):
    monkeypatch.setattr(sweep_module, "draw_study", lambda _: [])


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("undisturbed")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sweep_module, "LocalWorkers", lambda *_: InlineWorkers())
        patch.setattr(sweep_module, "draw_study", lambda _: [])
        qnfl.sweep(STUDY, folder)
    return timeless(folder)


def start_endless(tmp_path, count, **options):
    (tmp_path / "study.yaml").write_text(json.dumps(ENDLESS))
    arguments = ["sweep", tmp_path / "study.yaml", "--out", tmp_path / "out", "--workers", count]
    return running("qnfl_qiskit.cli.main", *arguments, stderr=subprocess.PIPE, **options)


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_dead_worker_is_replaced_and_none_outlives_a_killed_parent(tmp_path, undisturbed):
    out = tmp_path / "out"
    with start_endless(tmp_path, 2) as parent:
        wait_until(lambda: stored(out))
        with pytest.raises(qnfl.InputError, match="in use by another"):
            qnfl.sweep(STUDY, out)
        family = psutil.Process(parent.pid)
        first = [child for child in family.children() if "popen_loky" in str(child.cmdline())]
        assert len(first) == 2
        assert {child.environ()["OPENBLAS_NUM_THREADS"] for child in first} == {"1"}
        assert {child.environ()["NUMBA_NUM_THREADS"] for child in first} == {"1"}
        first[0].kill()
        assert "A worker died" in parent.stderr.readline()
        count = stored(out)
        wait_until(lambda: stored(out) > count)
        children = family.children(recursive=True)
        assert len([child for child in children if "popen_loky" in str(child.cmdline())]) == 2
        parent.kill()
        wait_until(lambda: all(map(is_gone, children)), seconds=30)
    assert qnfl.sweep(STUDY, out, workers=1).ran < 800
    assert [row for row in timeless(out) if int(row["repetition"]) < 400] == undisturbed


def test_ctrl_c_writes_the_tables_and_ends_the_workers(tmp_path):
    def as_in_a_terminal():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with start_endless(tmp_path, 1, start_new_session=True, preexec_fn=as_in_a_terminal) as parent:
        wait_until(lambda: stored(tmp_path / "out"))
        children = psutil.Process(parent.pid).children(recursive=True)
        os.killpg(parent.pid, signal.SIGINT)
        _, errors = parent.communicate(timeout=60)
    assert parent.returncode == 130
    assert "The same command goes on" in errors
    assert "Traceback" not in errors
    rows = timeless(tmp_path / "out")
    assert len(rows) == stored(tmp_path / "out")
    assert {row["stop_reason"] for row in rows} == {"tolerance"}
    wait_until(lambda: all(map(is_gone, children)), seconds=30)


def test_a_short_study_starts_no_worker_unless_it_outlasts_one(tmp_path, monkeypatch, undisturbed):
    started, short = [], STUDY | {"repetitions": 3}

    def start(_):
        started.append(pool := ThreadPoolExecutor(1))
        return SimpleNamespace(submit=pool.submit, shutdown=lambda **_: pool.shutdown())

    monkeypatch.setattr(workers.LocalWorkers, "_start", start)
    monkeypatch.setattr(workers, "_START_SECONDS", 1000)
    qnfl.sweep(short, tmp_path / "here")
    assert not started
    assert timeless(tmp_path / "here") == [r for r in undisturbed if int(r["repetition"]) < 3]
    qnfl.sweep(short, tmp_path / "asked", workers=1)
    assert len(started) == 1

    clock = itertools.count(step=600)  # the time runs out after the first batch
    monkeypatch.setattr(workers, "time", SimpleNamespace(monotonic=lambda: next(clock)))
    qnfl.sweep(short, tmp_path / "slow")
    assert len(started) > 1
    assert timeless(tmp_path / "slow") == timeless(tmp_path / "here")


def test_a_dask_cluster_that_loses_a_worker_gives_the_same_trials(tmp_path, undisturbed):
    file, out = tmp_path / "scheduler.json", tmp_path / "out"
    with ExitStack() as stack:
        threads = stack.enter_context(ThreadPoolExecutor(1))

        def dask(*arguments):
            options = (*ON_LOOPBACK, "--scheduler-file", file)
            return stack.enter_context(running("dask.__main__", *arguments, *options))

        dask("scheduler", "--port", 0)
        pair = [dask("worker", "--nthreads", 1, "--no-nanny") for _ in range(2)]
        wait_until(lambda: file.exists() and file.read_text().endswith("}"))
        address = json.loads(file.read_text())["address"]
        from distributed import Client

        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        sweeping = threads.submit(qnfl.sweep, STUDY, out, scheduler=address)
        wait_until(lambda: stored(out) or sweeping.done())
        pair[0].kill()
        assert stored(out) < 800
        assert sweeping.result(timeout=200).ran == 800
    assert timeless(out) == undisturbed


def test_a_scheduler_that_does_not_answer_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(workers, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as closed_port:
        closed_port.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed_port.getsockname()[1]}"
        with pytest.raises(qnfl.RunError, match=f"No Dask scheduler answers at {address}"):
            qnfl.sweep(STUDY, tmp_path, scheduler=address)
    with pytest.raises(qnfl.InputError, match="tcp://HOST:PORT"):
        qnfl.sweep(STUDY, tmp_path, scheduler="nonsense://127.0.0.1:1")
    with pytest.raises(qnfl.InputError, match="either workers or a scheduler"):
        qnfl.sweep(STUDY, tmp_path, scheduler=address, workers=2)
