"""Any lab as a provider: a job is a folder of bound circuits, and its result a file of counts."""

import json
import math
import re
from collections import Counter
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from qiskit import qasm2
from qiskit.transpiler import Target

from qnfl_qiskit.backends.devices import USUAL_REPETITION_DELAY
from qnfl_qiskit.backends.hardware.provider import Destination, Provider, Status
from qnfl_qiskit.backends.runner import MAX_MEASURED_BITS, Task, outcomes_from_counts
from qnfl_qiskit.data.io.circuit_files import write_qpy
from qnfl_qiskit.storage.identity import digest
from qnfl_qiskit.support.display import counted
from qnfl_qiskit.support.errors import InputError, Waiting
from qnfl_qiskit.support.files import write_json
from qnfl_qiskit.support.limits import require_file, require_memory

LAB = "lab"

_MAX_COUNTS_BYTES = 2**30
_MOST_NAMED = 5
_ACCEPTED = ".accepted"
_BY_CHANCE = 4  # so few circuits may give the same counts twice
_FORM = (
    'counts.json maps each circuit\'s name to its counts, as {"job-1-001": {"01": 12, "10": 8}}, '
    "or lists the counts in the circuits' order. As in Qiskit, the last character is bit 0."
)


class Lab(Provider):
    has_price = False

    def __init__(self, name: str, folder: Path | None) -> None:
        self._name, self._folder = name, Path(folder or "") / LAB

    def connect(self, earlier: Destination | None) -> Destination:
        name, delay = self._name, USUAL_REPETITION_DELAY
        return Destination(name, "your lab", name, "files", MAX_MEASURED_BITS, delay)

    def target(self) -> Target:
        return _any_device()

    def seconds_left(self) -> float:
        return math.inf

    def submit(self, tasks: list[Task], shots: int, tag: str, limit: int) -> str:
        job = f"job-{len(self._tags()) + 1}"
        (folder := self._folder / job).mkdir(parents=True, exist_ok=True)
        bound = [circuit.assign_parameters(row) for circuit, rows in tasks for row in rows]
        for number, circuit in enumerate(bound, start=1):
            circuit.name = f"{job}-{number:0{max(3, len(str(len(bound))))}}"
            qasm2.dump(circuit, folder / f"{circuit.name}.qasm")
        write_qpy(folder / "circuits.qpy", bound)
        bits = {circuit.name: circuit.num_clbits for circuit in bound}
        write_json(folder / "job.json", {"shots": shots, "answer": _FORM, "tag": tag, "bits": bits})
        return job

    def find(self, tag: str) -> list[str]:
        return [job for job, own in self._tags().items() if own == tag]

    def status(self, job_id: str) -> Status:
        folder = self._folder / job_id
        if not (folder / "job.json").exists():
            return Status("failed", f"has lost its {folder / 'job.json'}")
        if not (folder / "counts.json").exists():
            job = _read_json(folder / "job.json")
            raise Waiting(
                f"{folder} holds {counted(len(job['bits']), 'circuit')}. Run each with "
                f"{counted(job['shots'], 'shot')}, put the counts in {folder / 'counts.json'}, and "
                f"repeat this command. {_FORM}"
            )
        return Status("done")

    def outcomes(self, job_id: str) -> list[np.ndarray]:
        file, rng = self._folder / job_id / "counts.json", np.random.default_rng(0)
        bits = _read_json(file.with_name("job.json"))["bits"]
        given = _by_name(_read_json(file), list(bits), file)
        checked = [_checked(given[name], bits[name], f"{file}, {name}") for name in bits]
        shots = len(checked) * max(sum(each.values()) for each in checked)
        require_memory(24 * shots, f"Reading {file}", "Check its counts.")
        mark = digest(_read_json(file))
        for other in self._folder.glob(f"job-*/{_ACCEPTED}"):
            if other.parent != file.parent and len(bits) > _BY_CHANCE and _read_json(other) == mark:
                raise InputError(f"{file} repeats the counts of {other.parent.name}. Run this job.")
        write_json(file.with_name(_ACCEPTED), mark)
        return [outcomes_from_counts(each, rng) for each in checked]

    def check_unchanged(self) -> None:
        """The journal keeps the counts that it has accepted, and later jobs may rest on them."""
        for accepted in sorted(self._folder.glob(f"job-*/{_ACCEPTED}")):
            file = accepted.with_name("counts.json")
            if file.exists() and digest(_read_json(file)) != _read_json(accepted):
                raise InputError(
                    f"{file} has changed since it was read. To use the new counts, run the same "
                    "command and seed with another folder, which gets the same circuits, and copy "
                    "the file there. To keep the old ones, move the file away."
                )

    def charge(self, job_id: str, estimate: float) -> float:
        return 0.0

    def cancel(self, job_id: str) -> None:
        """Nothing runs until the user runs it."""

    def _tags(self) -> dict[str, str]:
        files = self._folder.glob("job-*/job.json")
        return {file.parent.name: _read_json(file)["tag"] for file in files}


@cache
def _any_device() -> Target:
    return Target.from_configuration(["u3", "cx", "measure"])


def _read_json(file: Path) -> Any:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(content := dict(pairs)) < len(pairs):
            raise ValueError(f"{Counter(key for key, _ in pairs).most_common(1)[0][0]!r} repeats")
        return content

    content = require_file(file, _MAX_COUNTS_BYTES).read_bytes()
    try:
        return json.loads(content, object_pairs_hook=without_repeats)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file} is not valid JSON ({error}). Write it with json.dump.") from None


def _by_name(content: Any, names: list[str], file: Path) -> dict[str, Any]:
    if isinstance(content, list):
        if len(content) != len(names):
            raise InputError(
                f"{file} lists the counts of {counted(len(content), 'circuit')}, and the job has "
                f"{len(names):,}. {_FORM}"
            )
        return dict(zip(names, content, strict=True))
    if not isinstance(content, dict):
        raise InputError(f"{file} holds no counts. {_FORM}")
    given = {name.strip().removesuffix(".qasm"): counts for name, counts in content.items()}
    missing = [name for name in names if name not in given]
    strays = sorted(given.keys() - set(names))
    faults = [f"lacks the counts of {_listed(missing)}"] * bool(missing)
    faults += [f"names {_listed(strays)}, which this job does not have"] * bool(strays)
    if faults:
        raise InputError(f"{file} {', and '.join(faults)}. {_FORM}")
    return given


def _checked(counts: Any, bits: int, where: str) -> dict[str, int]:
    """Return the counts by hexadecimal outcome."""
    if isinstance(counts, list) and all(isinstance(shot, str) for shot in counts):
        counts = Counter(counts)
    if not isinstance(counts, dict):
        raise InputError(f"{where}: these are no counts. {_FORM}")
    checked: Counter[str] = Counter()
    for key, count in counts.items():
        text = key.replace(" ", "")
        is_hex = re.fullmatch("0x[0-9a-fA-F]{1,16}", text) and int(text, 16) < 2**bits
        if not is_hex and not re.fullmatch(f"[01]{{{bits}}}", text):
            raise InputError(
                f"{where}: the outcome {key!r} is no string of {counted(bits, 'bit')}."
            )
        if type(count) not in (int, float) or not 0 <= count < 2**53 or count % 1:
            raise InputError(
                f"{where}: the outcome {key!r} has the count {count!r}. Give whole numbers of "
                "shots, and not probabilities."
            )
        checked[hex(int(text, 16 if is_hex else 2))] += int(count)
    if not checked.total():
        raise InputError(f"{where}: there is no shot. Run this circuit too.")
    return checked


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED:,} more" * (len(names) > _MOST_NAMED)
    return ", ".join(map(repr, names[:_MOST_NAMED])) + more
