"""Random sequences of service faults, kills and resumes, judged by the stand-in's own books.

Each job of a sequence has its own number of shots, by which its repeats are recognized.
"""

import copy
import math
import os
import random
from contextlib import nullcontext, suppress
from functools import cache, partial

import numpy as np
import pytest
from qiskit_ibm_runtime import ibm_backend
from qiskit_ibm_runtime.utils import backend_decoder

import qnfl_qiskit as qnfl
from qnfl_qiskit.backends.entries import IbmEntry
from qnfl_qiskit.backends.hardware import courier, journal, receipts
from qnfl_qiskit.backends.hardware.backends import Ibm
from qnfl_qiskit.backends.hardware.guest import PaidGuest
from qnfl_qiskit.backends.hardware.ibm import calls, provider
from qnfl_qiskit.backends.hardware.ibm.account import find_device, sign_in
from qnfl_qiskit.backends.hardware.ledger import Ledger
from qnfl_qiskit.backends.requests import Batch, Circuits, Part, Plan, Request, requests_of
from qnfl_qiskit.backends.work import Wallet, Work
from qnfl_qiskit.compiling.native import Compiler
from qnfl_qiskit.support.errors import InputError, RunError
from tests.backends.circuits import probe, random_rows
from tests.backends.execution import execute
from tests.backends.stand_in import DROP

CHUNKS = 4
SEQUENCES = int(os.environ.get("QNFL_FAULT_SEQUENCES", 200))
FAULTS = [
    *[("submit", status, True) for status in (500, 502, 504, DROP)] * 2,
    *[("submit", status, False) for status in (400, 409, 429, 502, DROP)],
    *[(route, 502, False) for route in ("poll", "list", "results", "metrics", "usage", "cancel")],
    *[("poll", 404, False), ("poll", 401, False), ("results", 401, False), ("results", DROP, True)],
    *[("cancel", 400, False), ("catalog", 500, False), ("close_batch", 500, False)],
]
ENDINGS = ["Failed", "Cancelled", "Cancelled - Ran too long", "Expired", "Completed with warnings"]
COUPLERS = [("cx", a + step, a + 1 - step) for a in range(4) for step in (0, 1)]


pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


class Killed(BaseException):
    pass


class Adversary:
    """Sets the service up from a seed, and checks each job as it arrives."""

    def __init__(self, ibm, monkeypatch):
        self.ibm, self.doom, self.cap, self.max_shots = ibm, math.inf, 60, None
        ibm.queues = {"ibm_manila": 0}
        monkeypatch.setattr(courier, "pause", lambda seconds: None)
        # These take a third of the time, and no fault reaches them.
        monkeypatch.setattr(os, "fsync", lambda file: None)
        monkeypatch.setattr(backend_decoder, "utc_to_local_all", lambda dates: dates)
        monkeypatch.setattr(ibm_backend, "deepcopy", copy.copy)
        monkeypatch.setattr(calls, "_quiet_client", nullcontext)
        for owner, name in [
            (journal, "write_json"),
            (journal, "write_array"),
            (journal, "write_arrays"),
            (receipts, "write_arrays"),
        ]:
            monkeypatch.setattr(owner, name, self._mortal(getattr(owner, name)))
        monkeypatch.setattr(provider, "submit_once", self._mortal(provider.submit_once))

    def _mortal(self, function):
        def tick():
            self.doom -= 1
            if self.doom == 0:
                raise Killed

        def wrapped(*arguments, **named):
            tick()
            value = function(*arguments, **named)
            tick()
            return value

        return wrapped

    def begin(self, seed, least_cap):
        self.rng = rng = random.Random(seed)
        ibm, self.breaches = self.ibm, []
        ibm.reset()
        ibm.queues, ibm.on_submit = {"ibm_manila": 0}, self._check
        ibm.queued_polls, ibm.queued_calls = rng.choice([0, 0, 1, 3]), rng.choice([1, 4, 60])
        ibm.seconds_per_job, ibm.overrun = rng.choice([2, 3, 4, 9, 20]), rng.choice([0, 1])
        ibm.units, ibm.batch_calls = rng.choice(["both", "ru", "bare ru"]), 5
        ibm.quota_seconds, ibm.quota_is_limit = rng.choice([(600, True), (25, True), (1, False)])
        if rng.random() < 0.5:
            ibm.too_long = {"status": "Cancelled - Ran too long"}
        self.cap = least_cap + rng.choice([0, 4, 15, 30, 50])
        self.max_shots = None

    def harass(self, attempt):
        """Make up to three attempts, each under new faults, and then stop all faults."""
        ibm, rng = self.ibm, self.rng
        for _ in range(rng.randint(1, 3)):
            ibm.clear_faults()
            for route, action, after in rng.sample(FAULTS, rng.randint(1, 3)):
                times = 1 if action == 404 else rng.choice([1, 1, 2, 7])
                ibm.fault(route, action, after=after, skip=rng.randint(0, 1), times=times)
            ibm.list_lag, ibm.charges_are_final = rng.choice([0, 3, 9, 999]), rng.random() < 0.85
            if rng.random() < 0.25:
                ibm.endings[len(ibm.jobs) + rng.randint(0, 1)] = rng.choice(ENDINGS)
            ibm.dead = {}
            if rng.random() < 0.1:
                dead = dict.fromkeys(COUPLERS, rng.choice(["gate_error", "operational"]))
                ibm.fault("results", lambda dead=dead: ibm.dead.update(dead))
            self.doom = rng.choice([math.inf, rng.randint(1, 26)])
            with suppress(Killed, RunError, InputError):
                attempt()
                break
            if rng.random() < 0.3:
                ibm.drain()
        ibm.clear_faults()
        ibm.drain()
        assert sum(job.seconds for job in ibm.jobs) <= self.cap
        ibm.endings, ibm.dead, ibm.list_lag, ibm.charges_are_final = {}, {}, 0, True
        ibm.seconds_per_job, ibm.quota_seconds = 3, 9999
        self.doom, self.cap, self.max_shots = math.inf, 9999, None

    def finish(self, attempt):
        """A job that failed while nobody looked ends one more attempt."""
        try:
            return attempt()
        except RunError as error:
            if "sends this one job again" not in str(error):
                raise
        return attempt()

    def _check(self, job):
        ibm = self.ibm
        most = sum(
            each.request["cost"] + ibm.overrun if each.status == "Queued" else each.seconds
            for each in ibm.jobs
        )
        if most > self.cap:
            self.breaches.append(f"{job.id} could bring the time to {most} s of {self.cap}")
        if self.max_shots is not None and sum(map(self.shots, ibm.jobs)) > self.max_shots:
            self.breaches.append(f"{job.id} is past the cap in shots")
        if ibm.dead:
            self.breaches.append(f"{job.id} went to a dead coupler")
        for other in ibm.jobs[:-1]:
            is_good = other.status.startswith(("Queued", "Completed"))
            if is_good and other.was_shown and self.same(job, other):
                self.breaches.append(f"{job.id} repeats {other.id}, which was known")

    def shots(self, job):
        return shots_of(job)

    def same(self, job, other):
        return shots_of(job) == shots_of(other)


def shots_of(job):
    return job.request["params"]["quantum_program"]["shots"]


@pytest.fixture
def adversary(ibm, monkeypatch):
    return Adversary(ibm, monkeypatch)


def shortcut_the_client(ibm, monkeypatch):
    """What no fault can change is done once."""
    compiled, found, compile_circuits = [], {}, Compiler.compile
    signed_in = cache(lambda: sign_in(IbmEntry(), None))

    def compile_once(*arguments, peers):
        compiled.extend(() if compiled else compile_circuits(*arguments))
        return compiled

    def find_once(service, name):
        if service is not signed_in()[0]:
            return find_device(service, name)
        return found.get(name) or found.setdefault(name, find_device(service, name))

    def sign_in_once(*arguments):
        return sign_in(*arguments) if ibm.has_fault("catalog") else signed_in()

    monkeypatch.setattr(Compiler, "compile", compile_once)
    monkeypatch.setattr(provider, "sign_in", sign_in_once)
    monkeypatch.setattr(provider, "find_device", find_once)


@pytest.mark.parametrize("chunk", range(CHUNKS))
def test_runs_keep_their_caps_and_their_results(adversary, ibm, tmp_path, monkeypatch, chunk):
    results, circuits = {}, Circuits("probe", lambda: [probe(2)])
    shortcut_the_client(ibm, monkeypatch)

    def execute_once(params, runs):
        shots = params["quantum_program"]["shots"]
        return results.get(shots) or results.setdefault(shots, execute(params, runs))

    def attempt(folder, runs, mode="job"):
        """One run of two jobs, or two runs of one job that share their caps as trials do."""
        ibm.execute, outcomes = execute_once, []
        ledger = Ledger(Wallet(adversary.cap, None, adversary.max_shots), math.inf, folder)
        for run in range(len(runs)):
            ledger.journal(folder / str(run))
        for run, shots in enumerate(runs):
            work = Work(None, folder / str(run), False, ledger)
            with Ibm("ibm", IbmEntry(device="ibm_manila", mode=mode)).open(work) as runner:
                runner.announce(Plan(circuits, [Batch(1, 1, each) for each in shots]))
                tasks = [(runner.compiled(circuits)[0], random_rows(1, 2))]
                outcomes += [runner.run(tasks, each)[0] for each in shots]
        return np.hstack(outcomes)

    unbroken = attempt(tmp_path / "unbroken", [[20, 21]])
    for seed in range(chunk, SEQUENCES, CHUNKS):
        adversary.begin(seed, least_cap=8)
        rng = adversary.rng
        adversary.max_shots = rng.choice([None, None, 41, 62])
        runs, mode = rng.choice([[[20, 21]], [[20], [21]]]), rng.choice(["job"] * 4 + ["batch"])
        resume = partial(attempt, tmp_path / str(seed), runs, mode)
        adversary.harass(resume)

        paid = {shots_of(job) for job in ibm.jobs if job.status.startswith("Completed")}
        sent = len(ibm.jobs)
        assert np.array_equal(adversary.finish(resume), unbroken), seed
        assert {shots_of(job) for job in ibm.jobs[sent:]}.isdisjoint(paid), seed
        assert adversary.breaches == [], seed


def test_shared_and_packed_jobs_keep_their_caps_and_pay_for_no_shot_twice(
    adversary, ibm, tmp_path, monkeypatch
):
    """Each request's one row reads a number of its own, by which its shots are recognized."""
    logical, executed = probe(2), {}
    circuits = Circuits("probe", lambda: [logical])
    plan = Plan(circuits, [Batch(2, 2, 40)])
    shortcut_the_client(ibm, monkeypatch)

    def execute_once(params, runs):
        key = str(params["quantum_program"]["items"]), params["quantum_program"]["shots"]
        return executed.get(key) or executed.setdefault(key, execute(params, runs))

    def run(guest, number):
        guest.announce(plan)
        for outcome in (number, 3 - number):
            row = np.pi * np.array([[outcome & 1, outcome >> 1 ^ outcome & 1]])
            (counts,) = guest.answer(Request([Part(circuits, logical.parameters, row)], 40))
            assert counts.counts.sum() == 40
            assert np.bincount(counts.outcomes.astype(int), counts.counts).argmax() == outcome

    def attempt(folder, trials):
        """As a study does it. `trials` may differ from one attempt to the next."""
        ibm.execute = execute_once
        ledger = Ledger(Wallet(adversary.cap, None, adversary.max_shots), math.inf, folder)
        work = partial(Work, None, progress=False, wallet=ledger)
        host = Ibm("ibm", IbmEntry(device="ibm_manila")).open(work(folder / "shared"))
        steps = []
        for number in trials():
            own = folder / str(number)
            guest = PaidGuest(host, work(own), None, ledger.journal(own))
            steps.append(requests_of(partial(run, guest, number)))

        def unmet(step):
            for guest in step:
                host.recall(guest.waiting)
                if not guest.waiting.is_met:
                    return guest.waiting

        while waiting := list(filter(None, map(unmet, steps))):
            host.deliver(waiting, packs=True)
        return host.journal

    adversary.same = lambda job, other: job.request["tags"] == other.request["tags"]
    adversary.shots = lambda job: job.shots
    for seed in range(SEQUENCES // 12):
        adversary.begin(seed, least_cap=8)
        rng, folder = adversary.rng, tmp_path / str(seed)
        adversary.max_shots = rng.choice([None, None, 120, 200])
        grows = rng.random() < 0.5
        some = partial(rng.sample, range(3), 2) if grows else partial(range, 3)
        adversary.harass(partial(attempt, folder, some))

        tags = {job.request["tags"][0] for job in ibm.jobs if job.status.startswith("Completed")}
        sent = len(ibm.jobs)
        journal = adversary.finish(partial(attempt, folder, partial(range, 3)))
        paid, new = set(), {job.request["tags"][0] for job in ibm.jobs[sent:]}
        for record in sorted(journal.records, key=lambda record: record.tag in new):
            keys = set(np.load(journal.path / f"job-{record.number:04}-seats.npz")["keys"])
            assert not (record.tag in new and keys & paid), seed
            paid |= keys if record.tag in tags | new else set()
        assert len(paid) == 6, seed
        assert adversary.breaches == [], seed


def test_studies_keep_their_cap_and_their_results(adversary, ibm, tmp_path, inline):
    study = {"qubits": 1, "backend": "ibm", "budget": 600, "repetitions": 2, "seed": 2}
    adversary.same = lambda job, other: job.request["tags"] == other.request["tags"]
    for seed in range(SEQUENCES, SEQUENCES + SEQUENCES // 50):

        def attempt(folder=tmp_path / str(seed)):
            return qnfl.sweep(study, folder, max_qpu_seconds=adversary.cap, progress=False)

        adversary.begin(seed, least_cap=8)
        adversary.harass(attempt)
        paid = {job.request["tags"][0] for job in ibm.jobs if job.status.startswith("Completed")}
        sent = len(ibm.jobs)
        assert [trial["jobs"] for trial in adversary.finish(attempt).trials()] == [2, 2], seed
        assert len(ibm.jobs) - sent == 2 - len(paid), seed
        assert adversary.breaches == [], seed
