"""IBM Quantum Platform, through the `Sampler` of qiskit-ibm-runtime."""

import math
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from qiskit.transpiler import Target
from qiskit_ibm_runtime import Batch, IBMBackend, QiskitRuntimeService, RuntimeJobV2, Sampler

from qnfl_qiskit.backends.devices import repetition_delay
from qnfl_qiskit.backends.entries import IbmEntry
from qnfl_qiskit.backends.hardware.ibm.account import find_device, paying_instance, sign_in
from qnfl_qiskit.backends.hardware.ibm.calls import (
    Conflict,
    NotFound,
    call_ibm,
    hide_token_of,
    shown,
)
from qnfl_qiskit.backends.hardware.provider import Device, PassingFault, Provider, Refused, Status
from qnfl_qiskit.backends.runner import Task
from qnfl_qiskit.support.errors import InputError, RunError

_MOST_DOUBLES = 200
_USUAL_TWIRLS = 32
_ACCEPTING_JOBS = ("Pending", "In progress, accepting new jobs")


class IbmProvider(Provider):
    def __init__(self, entry: IbmEntry, given: IBMBackend | None) -> None:
        """`given` is the user's own backend object, which has signed in already."""
        self._entry = entry
        self._given = given
        self._service: QiskitRuntimeService = None
        self._name = entry.device
        self._crn = ""
        self._target: Target | None = None
        self._batch: Batch | None = None
        self._jobs: dict[str, RuntimeJobV2] = {}

    def connect(self, earlier: Device | None) -> Device:
        if self._given is None:
            self._service = call_ibm(lambda: sign_in(self._entry, earlier))
            self._crn = self._service.active_instance()
        else:
            self._service, self._crn = self._given.service, self._given._instance
        hide_token_of(self._service)
        instance = call_ibm(lambda: paying_instance(self._service, self._crn))
        plan = f"{instance['plan']} ({instance['pricing_type']})"
        if earlier is not None:  # its results can be fetched even if the device has been retired
            self._name = earlier.name
            return replace(earlier, instance=instance["name"], instance_id=self._crn, plan=plan)
        return Device(
            name=self._backend.name,
            instance=instance["name"],
            instance_id=self._crn,
            plan=plan,
            qubits=self._backend.configuration().n_qubits,
            repetition_delay=repetition_delay(self._backend),
        )

    @cached_property
    def _backend(self) -> IBMBackend:
        return self._given or call_ibm(lambda: find_device(self._service, self._name))

    def target(self) -> Target:
        if self._target is None:
            backend = self._backend
            self._target = call_ibm(lambda: backend.target)
        return self._target

    def twirls(self, shots: int) -> int:
        """A divisor of the shots, since left to itself the client rounds 100 shots up to 128."""
        if not (self._entry.twirl_gates or self._entry.twirl_measurements):
            return 1
        divisors = [count for count in range(1, _USUAL_TWIRLS**2) if shots % count == 0]
        return min(divisors, key=lambda count: abs(math.log(count / _USUAL_TWIRLS)))

    def seconds_left(self) -> float:
        service = self._service
        if service.active_instance() != self._crn:  # the user's service may have several
            call_ibm(lambda: service.jobs(limit=1, instance=self._crn))
        usage = call_ibm(service.usage)
        if usage.get("usage_limit_reached"):
            return 0.0
        return usage.get("usage_remaining_seconds", math.inf)

    def submit(self, tasks: list[Task], shots: int, tag: str, limit: int) -> str:
        mode = call_ibm(self._open_batch) if self._entry.mode == "batch" else self._backend
        options = self._options(shots, tag, limit)
        pubs: list[Any] = []
        for circuit, rows in tasks:  # the client runs a circuit without angles only once
            pubs += [(circuit, rows)] if circuit.parameters else [circuit] * len(rows)
        try:
            job = call_ibm(lambda: Sampler(mode, options).run(pubs, shots=shots), transfers=True)
        except Conflict as refusal:
            raise RunError(f"{refusal} The instance's quota seems to be spent.") from None
        self._jobs[job.job_id()] = job
        return job.job_id()

    def find(self, tag: str) -> list[str]:
        service = self._service
        listed = call_ibm(lambda: service.jobs(_MOST_DOUBLES, job_tags=[tag], instance=self._crn))
        # What is found may be cancelled, so the service's filter is not taken on trust.
        jobs = {job.job_id(): job for job in reversed(listed) if tag in (job.tags or ())}
        self._jobs = jobs | self._jobs
        return list(jobs)

    def status(self, job_id: str) -> Status:
        try:
            job = self._job(job_id)
            with suppress(Refused):  # the client asks for a failed job's results too
                return self._status_of(job)
            return self._status_of(job)  # it has the state by now
        except NotFound:
            return Status("unknown", "is no longer known to IBM")

    def _status_of(self, job: RuntimeJobV2) -> Status:
        state = call_ibm(job.status)
        if state == "ERROR":
            reason = shown(call_ibm(job.error_message) or "failed")
            return Status("failed", reason.removeprefix(f"Job {job.job_id()} "))
        if state == "CANCELLED":
            return Status("failed", "was cancelled")
        if state in ("DONE", "RUNNING"):
            return Status("done" if state == "DONE" else "running")
        with suppress(PassingFault, RunError, InputError):  # the queue's length is only for show
            waiting = call_ibm(self._backend.status).pending_jobs
            return Status("queued", f"{waiting:,} waiting on {self._backend.name}")
        return Status("queued")

    def outcomes(self, job_id: str) -> np.ndarray:
        job = self._job(job_id)
        result = call_ibm(job.result, transfers=True)
        if result is None:
            raise PassingFault(f"IBM has not yet published the results of job {job_id}")
        return np.vstack([_integers(pub.join_data().array) for pub in result])

    def charge(self, job_id: str, estimate: float) -> float | None:
        usage = call_ibm(self._job(job_id).metrics).get("usage") or {}
        if usage.get("status", "pending") == "pending":
            return None
        seconds = usage.get("qpu_charge_time_seconds")
        return estimate if seconds is None else float(seconds)

    def cancel(self, job_id: str) -> None:
        with suppress(Conflict):
            call_ibm(self._job(job_id).cancel)

    def close(self) -> None:
        if self._batch is not None:
            with suppress(PassingFault, RunError):  # it costs nothing, and expires by itself
                call_ibm(self._batch.close)
            self._batch = None

    def _job(self, job_id: str) -> RuntimeJobV2:
        if job_id not in self._jobs:
            self._jobs[job_id] = call_ibm(lambda: self._service.job(job_id))
        return self._jobs[job_id]

    def _open_batch(self) -> Batch:
        if self._batch is None or self._batch.status() not in _ACCEPTING_JOBS:
            self._batch = Batch(self._backend)
        return self._batch

    def _options(self, shots: int, tag: str, limit: int) -> dict[str, Any]:
        entry = self._entry
        options: dict[str, Any] = {"max_execution_time": limit, "environment": {"job_tags": [tag]}}
        if entry.dynamical_decoupling:
            sequence = entry.dynamical_decoupling
            options["dynamical_decoupling"] = {"enable": True, "sequence_type": sequence}
        if entry.twirl_gates or entry.twirl_measurements:
            twirls = self.twirls(shots)
            options["twirling"] = {
                "enable_gates": entry.twirl_gates,
                "enable_measure": entry.twirl_measurements,
                "num_randomizations": twirls,
                "shots_per_randomization": shots // twirls,
            }
        return options


def _integers(packed: np.ndarray) -> np.ndarray:
    """Turn a `BitArray`'s big-endian bytes into one integer a shot, with a row for each setting."""
    weights = np.uint64(256) ** np.arange(packed.shape[-1], dtype=np.uint64)[::-1]
    return (packed @ weights).reshape(-1, packed.shape[-2])
