"""A `BackendV2` of an unknown class. It may be a paid device, so it is treated as one."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from qiskit.providers import BackendV2, JobStatus, JobV1
from qiskit.transpiler import Target

from qnfl_qiskit.backends.devices import repetition_delay
from qnfl_qiskit.backends.hardware.provider import Device, PassingFault, Provider, Status
from qnfl_qiskit.backends.runner import Task, outcomes_from_counts
from qnfl_qiskit.support.tokens import redact


class OtherProvider(Provider):
    """Qiskit's interface has no tags, time limits or charges, so estimates stand in for them."""

    def __init__(self, backend: BackendV2) -> None:
        self._backend = backend
        self._jobs: dict[str, JobV1] = {}

    def connect(self, earlier: Device | None) -> Device:
        backend = self._backend
        return Device(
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
        with _passing():
            job = self._backend.run(bound, shots=shots)
        self._jobs[job.job_id()] = job
        return job.job_id()

    def find(self, tag: str) -> None:
        return None

    def status(self, job_id: str) -> Status:
        with _passing():
            # No part of Qiskit's interface, but what most providers call it.
            if job_id not in self._jobs and hasattr(self._backend, "retrieve_job"):
                self._jobs[job_id] = self._backend.retrieve_job(job_id)
            if job_id not in self._jobs:
                return Status("failed", "was sent earlier, and this provider cannot look it up")
            status = self._jobs[job_id].status()
        if status in (JobStatus.ERROR, JobStatus.CANCELLED):
            return Status("failed", "failed" if status is JobStatus.ERROR else "was cancelled")
        if status is JobStatus.DONE:
            return Status("done")
        return Status("running" if status is JobStatus.RUNNING else "queued")

    def outcomes(self, job_id: str) -> np.ndarray:
        with _passing():
            counts = self._jobs[job_id].result().get_counts()
        rng = np.random.default_rng(0)
        rows = counts if isinstance(counts, list) else [counts]
        return np.array([outcomes_from_counts(each.hex_outcomes(), rng) for each in rows])

    def charge(self, job_id: str, estimate: float) -> float:
        return estimate

    def cancel(self, job_id: str) -> None:
        self._jobs[job_id].cancel()

    def close(self) -> None:
        self._jobs.clear()


@contextmanager
def _passing() -> Iterator[None]:
    """Treat a network's errors as passing. Others are the provider's own, and are left to it."""
    try:
        yield
    except OSError as error:
        raise PassingFault(f"The provider cannot be reached ({redact(str(error))})") from None
