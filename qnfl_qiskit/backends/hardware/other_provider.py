"""A `BackendV2` of an unknown class. It may be a paid device, so it is treated as one."""

import math

import numpy as np
from qiskit.providers import BackendV2, JobError, JobV1
from qiskit.result import Result
from qiskit.transpiler import Target

from qnfl_qiskit.backends.devices import repetition_delay
from qnfl_qiskit.backends.hardware.provider import (
    Destination,
    PassingFault,
    Provider,
    Status,
    Unanswered,
)
from qnfl_qiskit.backends.runner import Task, outcomes_from_counts
from qnfl_qiskit.support.errors import RunError
from qnfl_qiskit.support.tokens import redact


class OtherProvider(Provider):
    """Qiskit's interface has no tags, time limits or charges."""

    has_price = False

    def __init__(self, backend: BackendV2) -> None:
        self._backend = backend
        self._jobs: dict[str, JobV1] = {}
        self._results: dict[str, Result] = {}

    def connect(self, earlier: Destination | None) -> Destination:
        backend = self._backend
        return Destination(
            name=backend.name,
            instance=f"your {type(backend).__name__} object",
            instance_id=backend.name,
            plan="unknown, so taken to be paid",
            qubits=backend.num_qubits,
            repetition_delay=repetition_delay(backend),
            max_rows=backend.max_circuits,
        )

    def target(self) -> Target:
        return self._backend.target

    def seconds_left(self) -> float:
        return math.inf

    def submit(self, tasks: list[Task], shots: int, tag: str, limit: int) -> str:
        bound = [circuit.assign_parameters(row) for circuit, rows in tasks for row in rows]
        try:
            job = self._backend.run(bound, shots=shots)
        except OSError as error:
            raise Unanswered(f"The provider cannot be reached ({_words(error)})") from None
        self._jobs[job.job_id()] = job
        return job.job_id()

    def find(self, tag: str) -> None:
        return None

    def status(self, job_id: str) -> Status:
        # No part of Qiskit's interface, but what most providers call it.
        if job_id not in self._jobs and not hasattr(self._backend, "retrieve_job"):
            return Status("failed", "was sent earlier, and this provider cannot look it up")
        try:
            if job_id not in self._jobs:
                self._jobs[job_id] = self._backend.retrieve_job(job_id)
            status = self._jobs[job_id].status()
            state = str(getattr(status, "name", status)).upper()
            if state == "DONE" and job_id not in self._results:
                self._results[job_id] = self._jobs[job_id].result()
        except Exception as error:  # some providers report a failed job by raising
            if _is_network_fault(error):
                raise PassingFault(f"The provider cannot be reached ({_words(error)})") from None
            has_failed = isinstance(error, JobError)
            return Status("failed" if has_failed else "unknown", f"failed ({_words(error)})")
        if state == "DONE" and self._results[job_id].success:
            return Status("done")
        if state in ("DONE", "ERROR", "CANCELLED"):
            return Status("failed", "was cancelled" if state == "CANCELLED" else "failed")
        return Status("running" if state == "RUNNING" else "queued")

    def outcomes(self, job_id: str) -> list[np.ndarray]:
        rng = np.random.default_rng(0)
        try:
            counts = self._results.pop(job_id).get_counts()
            rows = counts if isinstance(counts, list) else [counts]
            return [outcomes_from_counts(each.hex_outcomes(), rng) for each in rows]
        except Exception as error:
            raise RunError(
                f"The counts of job {job_id} cannot be read ({_words(error)})."
            ) from None

    def charge(self, job_id: str, estimate: float) -> float:
        return estimate

    def cancel(self, job_id: str) -> None:
        self._jobs[job_id].cancel()


def _is_network_fault(error: BaseException) -> bool:
    """These say nothing about the job, which must then not be paid for again."""
    if isinstance(error, OSError) or getattr(error, "status_code", None) not in (None, 404):
        return True
    return error.__cause__ is not None and _is_network_fault(error.__cause__)


def _words(error: Exception) -> str:
    return redact(f"{type(error).__name__}: {error}")
