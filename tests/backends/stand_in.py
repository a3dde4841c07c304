"""A stand-in for IBM Quantum Platform on 127.0.0.1, for the real client to talk to.

    from tests.backends.stand_in import ibm  # a fixture; the backend "ibm" now means the stand-in

    ibm.fault("submit", 502, after=True)    # store the job, then answer 502
    ibm.fault("poll", ibm.kill, skip=2)     # kill the process of `ibm.spawn` at its third poll
    ibm.spawn("-m", "qnfl_qiskit", "train", ...).wait()
    assert len(ibm.paid_jobs) == 3

A job runs after `queued_polls` polls, or unpolled after `queued_calls` requests of any kind, or at
`drain`. It runs on Aer without noise. Its outcomes depend on the request alone, and on how often
that has run, so a resumed run can be compared with an unbroken one after `ibm.reset()`.
"""

import json
import math
import time
from collections import Counter
from dataclasses import dataclass
from urllib.parse import parse_qs

import jwt
import pytest

from tests.backends.execution import execute, shot_count, snapshot
from tests.backends.loopback import confine_client, guard_sockets
from tests.backends.server import DROP, TOKEN, Refusal, Server

__all__ = ["DROP", "TOKEN", "crn", "ibm"]


def crn(instance):
    return f"crn:v1:bluemix:public:quantum-computing:us-east:a/account:{instance}::"


@dataclass
class Job:
    id: str
    instance: str
    request: dict
    """As posted: `tags`, `cost` (the time limit), `backend`, `session_id` and `params`."""
    polls_left: float
    runs_at: float
    listed_at: float
    """Both on the stand-in's clock, which counts requests."""
    status: str = "Queued"
    seconds: float = 0.0
    results: str = ""
    """Made when they are first fetched."""
    was_shown: bool = False
    """Whether a list or a poll has told of it."""

    @property
    def shots(self):
        return shot_count(self.request["params"])


class StandIn(Server):
    def reset(self):
        """Forget all jobs and faults, and restore these settings, which a test may change."""
        self.instances = {"lab": "paygo", "open": "free"}
        self.queues = {"ibm_fez": 7, "ibm_algiers": 3}
        self.queued_polls, self.queued_calls = 1, 60
        self.seconds_per_job = 3.0
        self.overrun = 0.0  # how long a job goes on past its time limit
        self.too_long = {"status": "Cancelled", "reason": "Ran too long", "reason_code": 1305}
        self.quota_seconds = 600.0
        self.quota_is_limit = True  # or only an allocation, past which jobs still run
        self.units = "both"  # of usage; or "ru", or "bare ru" without the seconds behind them
        self.charges_are_final = True
        self.unlisted = 0  # so many searches miss every job, like a list that lags
        self.list_lag = 0  # a new job is missing from the list for so many requests
        self.endings = {}  # a job's position, from 0 -> its last state, such as "Failed"
        self.batch_calls = math.inf  # a batch's life, from the start of its first job
        self.dead = {}  # (gate, *qubits) -> the property that says so: "gate_error", "operational"
        self.on_submit = lambda job: None
        self.execute = execute
        self._clock = 0
        self.jobs, self.batches, self.calls = [], {}, Counter()
        self._faults, self._runs = [], Counter()

    @property
    def paid_jobs(self):
        """The jobs that were not cancelled."""
        return [job for job in self.jobs if job.status != "Cancelled"]

    def drain(self):
        """Let so much time pass that every job has ended, and is listed."""
        with self._lock:
            for job in self.jobs:
                self._run(job)
                job.listed_at = 0

    def _tick(self):
        with self._lock:
            self._clock += 1
            for job in self.jobs:
                if job.runs_at <= self._clock:
                    self._run(job)

    def _token(self, request):
        key = parse_qs(request["body"].decode())["apikey"][0]
        if key != TOKEN:
            raise Refusal(400, f"Provided API key {key} could not be found.")
        now = int(time.time())
        token = jwt.encode({"iat": now, "exp": now + 3600}, "k" * 32)
        return {"access_token": token, "refresh_token": "", "expiration": now + 3600}

    def _search(self, request):
        common = {"tags": [], "doc": {"extensions": {"allocation": 1}}}
        items = [
            {"crn": crn(name), "name": name, "service_plan_unique_id": f"plan-{pricing}", **common}
            for name, pricing in self.instances.items()
        ]
        return {"items": items}

    def _catalog(self, request, pricing):
        plan = {"display_name": "Open" if pricing == "free" else "Pay-As-You-Go"}
        return {"overview_ui": {"en": plan}, "metadata": {"pricing": {"type": pricing}}}

    def _devices(self, request):
        common = {"status": {"name": "online"}, "qubits": 27}
        return {
            "devices": [{"name": n, "queue_length": q, **common} for n, q in self.queues.items()]
        }

    def _device(self, request, name, part):
        if part == "status":
            return {"state": True, "status": "active", "length_queue": self.queues[name]}
        if part == "configuration" or not self.dead:
            return snapshot(name, part)
        properties = json.loads(snapshot(name, part))
        for gate in properties["gates"]:
            if mark := self.dead.get((gate["gate"], *gate["qubits"])):
                value = {"name": mark, "value": int(mark == "gate_error"), "unit": ""}
                gate["parameters"].append(gate["parameters"][0] | value)
        return properties

    def _usage(self, request):
        used = sum(job.seconds for job in self.jobs)
        unit, size = ("seconds", 1) if self.units == "both" else ("ru", 60)
        kind = "limit" if self.quota_is_limit else "allocation"
        return {
            f"usage_{kind}_{unit}": self.quota_seconds / size,
            f"usage_consumed_{unit}": used / size,
            "usage_limit_reached": self.quota_is_limit and used >= self.quota_seconds,
        }

    def _submit(self, request):
        posted = json.loads(request["body"])
        instance = request["headers"]["Service-CRN"].split(":")[-3]
        moments = self._clock + self.queued_calls, self._clock + self.list_lag
        self.jobs.append(Job(f"job{len(self.jobs)}", instance, posted, self.queued_polls, *moments))
        self.on_submit(self.jobs[-1])
        return {"id": self.jobs[-1].id, "backend": posted["backend"]}

    def _run(self, job):
        if job.status != "Queued":
            return
        batch = self.batches.get(job.request.get("session_id"), {})
        if batch.setdefault("ends", self._clock + self.batch_calls) < self._clock:
            job.status, batch["state"] = "Failed", "closed"
            return
        job.status = self.endings.get(self.jobs.index(job), "Completed")
        if job.status != "Cancelled":
            job.seconds = min(self.seconds_per_job, job.request["cost"] + self.overrun)
        if job.status == "Completed" and job.seconds < self.seconds_per_job:
            job.status = "Ran too long"

    def _list(self, request):
        tags = set(request["query"].get("tags", []))
        found = [
            self._describe(job)
            for job in reversed(self.jobs)
            if tags <= set(job.request.get("tags", []))
            and crn(job.instance) == request["headers"]["Service-CRN"]
            and job.listed_at <= self._clock
            and not self.unlisted
        ]
        self.unlisted = max(self.unlisted - 1, 0)
        return {"jobs": found, "count": len(found)}

    def _poll(self, request, job_id):
        job = self._job(job_id)
        job.polls_left -= 1
        if job.polls_left < 0:
            self._run(job)
        return self._describe(job)

    def _results(self, request, job_id):
        job = self._job(job_id)
        if job.status.startswith("Completed") and not job.results:
            job.results = self.execute(job.request["params"], self._runs)
        return job.results

    def _metrics(self, request, job_id):
        job = self._job(job_id)
        status = "complete" if self.charges_are_final and job.status != "Queued" else "pending"
        usage = {"status": status, "value": job.seconds / 60, "unit": "resource_units"}
        if self.units == "both":
            usage["qpu_charge_time_seconds"] = job.seconds
        if self.units != "bare ru":
            usage["details"] = [{"value": job.seconds / 60, "metric": {"value": job.seconds}}]
        return {"usage": usage}

    def _cancel(self, request, job_id):
        if self._job(job_id).status != "Queued":
            raise Refusal(409, "The job has ended.")
        self._job(job_id).status = "Cancelled"
        return ""

    def _open_batch(self, request):
        posted, name = json.loads(request["body"]), f"batch{len(self.batches)}"
        self.batches[name] = {"id": name, "state": "active", "accepting_jobs": True, **posted}
        return self.batches[name]

    def _batch(self, request, name):
        return self.batches[name]

    def _close_batch(self, request, name):
        self.batches[name].update(json.loads(request["body"]))
        return ""

    def _job(self, job_id):
        for job in self.jobs:
            if job.id == job_id:
                return job
        raise Refusal(404, "No such job.")

    def _describe(self, job):
        job.was_shown = True
        state = {
            "Failed": {"status": "Failed", "reason": "Calibration was lost", "reason_code": 9999},
            "Ran too long": self.too_long,
        }.get(job.status, {"status": job.status})
        posted = {key: job.request.get(key) for key in ("backend", "tags", "session_id")}
        return {"id": job.id, "program": {"id": "executor"}, "state": state, **posted}


@pytest.fixture
def ibm(tmp_path_factory, monkeypatch):
    """A running stand-in, with this process and its children signed in and confined to it."""
    guard_sockets()
    stand_in = StandIn(tmp_path_factory.mktemp("home"))
    for name in ("QISKIT_IBM_INSTANCE", "QISKIT_IBM_CHANNEL", "QISKIT_FUNCTIONS_EXPERIMENTAL"):
        monkeypatch.delenv(name, raising=False)
    for name, value in stand_in.environment.items():
        monkeypatch.setenv(name, value)
    confine_client(monkeypatch.setattr)
    yield stand_in
    stand_in.close()
