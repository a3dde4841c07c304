"""IBM Quantum Platform, through the `Sampler` of qiskit-ibm-runtime."""

import copy
import math
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from qiskit.primitives import PrimitiveResult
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
from qnfl_qiskit.backends.hardware.ibm.submit import submit_once
from qnfl_qiskit.backends.hardware.provider import (
    Destination,
    PassingFault,
    Provider,
    Refused,
    Status,
)
from qnfl_qiskit.backends.runner import Task
from qnfl_qiskit.support.errors import InputError, RunError

_MOST_DOUBLES = 200
# IBM promises no rate, and this is that of its guide. It serves only to foresee a spent quota.
_SECONDS_PER_RESOURCE_UNIT = 60


class IbmProvider(Provider):
    def __init__(self, entry: IbmEntry, given: IBMBackend | None) -> None:
        """`given` is the user's own backend object, which has signed in already."""
        self._entry, self.twirling, self.limits = entry, entry.twirling, entry.limits
        self._given = given
        self._service: QiskitRuntimeService = None
        self._name = entry.device
        self._crn = ""
        self._jobs: dict[str, RuntimeJobV2] = {}

    def connect(self, earlier: Destination | None) -> Destination:
        if (given := self._given) is None:
            self._service, instance = call_ibm(lambda: sign_in(self._entry, earlier))
            hide_token_of(self._service)
        else:
            self._service = given.service
            hide_token_of(self._service)
            instance = call_ibm(lambda: paying_instance(self._service, given._instance))
        self._crn = instance["crn"]
        plan = f"{instance['plan']} ({instance['pricing_type']})"
        if earlier is not None:  # its results can be fetched even if the device has been retired
            self._name = earlier.name
            return replace(earlier, instance=instance["name"], instance_id=self._crn, plan=plan)
        return Destination(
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
        backend = self._backend
        return call_ibm(lambda: backend.target)

    def current_target(self) -> Target:
        backend = copy.copy(self._backend)  # the user's own object keeps its target
        call_ibm(backend.refresh)
        return call_ibm(lambda: backend.target)

    def seconds_left(self) -> float:
        service = self._service
        if service.active_instance() != self._crn:  # the user's service may have several
            call_ibm(lambda: service.jobs(limit=1, instance=self._crn))
        usage = call_ibm(service.usage)
        if usage.get("usage_limit_reached"):
            return 0.0
        # Without a limit, the client counts down an allocation, which only sets the priority.
        for unit, seconds in (("seconds", 1), ("ru", _SECONDS_PER_RESOURCE_UNIT)):
            if usage.get(f"usage_limit_{unit}"):
                return usage[f"usage_remaining_{unit}"] * seconds
        return math.inf

    def submit(self, tasks: list[Task], shots: int, tag: str, limit: int) -> str:
        backend, options = self._backend, self._options(shots, tag, limit)
        pubs: list[Any] = []
        for circuit, rows in tasks:  # the client runs a circuit without angles only once
            pubs += [(circuit, rows)] if circuit.parameters else [circuit] * len(rows)
        # A batch's life starts with its first job, and its end fails all that are still queued.
        batch = call_ibm(lambda: Batch(backend)) if self._entry.mode == "batch" else None
        try:
            job = submit_once(
                backend, lambda: Sampler(batch or backend, options).run(pubs, shots=shots)
            )
        except Conflict as refusal:
            raise RunError(f"{refusal} The instance's quota seems to be spent.") from None
        finally:
            if batch is not None:
                with suppress(PassingFault, RunError, InputError):  # it also expires by itself
                    call_ibm(batch.close)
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
        if state.startswith(("CANCELLED", "FAILED")):  # such as "CANCELLED - RAN TOO LONG"
            return Status("failed", f"has ended as {shown(state)}")
        if state in ("DONE", "RUNNING"):
            return Status("done" if state == "DONE" else "running")
        if state not in ("QUEUED", "INITIALIZING"):
            return self._status_in_new_state(job.job_id(), shown(state))
        with suppress(PassingFault, RunError, InputError):  # the queue's length is only for show
            waiting = call_ibm(self._backend.status).pending_jobs
            return Status("queued", f"{waiting:,} waiting on {self._backend.name}")
        return Status("queued")

    def _status_in_new_state(self, job_id: str, state: str) -> Status:
        """The client passes it on as it is. A final charge shows that the job has ended."""
        if self.charge(job_id, 0.0) is None:
            raise PassingFault(f"Job {job_id} is in the state {state}, which qnfl does not know")
        job = copy.copy(self._job(job_id))
        job._status = "DONE"  # or the client would wait for ever
        with suppress(RunError):
            if isinstance(call_ibm(job.result, transfers=True), PrimitiveResult):
                self._jobs[job_id] = job
                return Status("done")
        return Status("unknown", f"has ended as {state}, without results")

    def outcomes(self, job_id: str) -> list[np.ndarray]:
        result = call_ibm(self._job(job_id).result, transfers=True)
        if result is None:
            raise PassingFault(f"IBM has not yet published the results of job {job_id}")
        registers = (pub.data[name] for pub in result for name in sorted(pub.data))
        return [row for bits in registers for row in _integers(bits.array)]

    def charge(self, job_id: str, estimate: float) -> float | None:
        usage = call_ibm(self._job(job_id).metrics).get("usage") or {}
        if usage.get("status", "pending") == "pending":
            return None
        if usage.get("qpu_charge_time_seconds") is not None:
            return float(usage["qpu_charge_time_seconds"])
        # Resource units have no fixed worth, but a job's details give the seconds behind them.
        metrics = [each.get("metric") or {} for each in usage.get("details") or ()]
        parts: list[Any] = [metric.get("value") for metric in metrics]
        if parts and None not in parts:
            return float(sum(parts))
        return 0.0 if usage.get("value") == 0 else math.inf

    def cancel(self, job_id: str) -> None:
        with suppress(Conflict):
            call_ibm(self._job(job_id).cancel)

    def _job(self, job_id: str) -> RuntimeJobV2:
        if job_id not in self._jobs:
            self._jobs[job_id] = call_ibm(lambda: self._service.job(job_id))
        return self._jobs[job_id]

    def _options(self, shots: int, tag: str, limit: int) -> dict[str, Any]:
        entry = self._entry
        options: dict[str, Any] = {"max_execution_time": limit, "environment": {"job_tags": [tag]}}
        if entry.dynamical_decoupling:
            sequence = entry.dynamical_decoupling
            options["dynamical_decoupling"] = {"enable": True, "sequence_type": sequence}
        if any(self.twirling):
            twirls = self.twirling.twirls(shots)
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
