"""The schema of `backends.yaml`."""

import difflib
import re
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from qnfl_qiskit.backends.devices import fake_device_names
from qnfl_qiskit.backends.packing.limits import ChipLimits
from qnfl_qiskit.backends.twirling import Twirling
from qnfl_qiskit.support.errors import InputError, check_choice
from qnfl_qiskit.support.files import write_text
from qnfl_qiskit.support.tokens import redact
from qnfl_qiskit.support.yaml_files import read_yaml, validated

_SECRET_KEY = re.compile(r"token|api.?key|password|secret", re.IGNORECASE)
_RANGE = re.compile(r"(\d{1,4})(?: *(?:-|\u2013|\.\.) *(\d{1,4}))?")
_QUBITS = re.compile(rf"{_RANGE.pattern}(?:[, ]+{_RANGE.pattern})*,?")
_OPTIONS_SET_BY_THE_RUN = {"shots": "--shots", "seed_simulator": "--seed"}


class _Entry(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, str_strip_whitespace=True)


class AerEntry(_Entry):
    type: Literal["aer_statevector", "aer_shots"]
    options: dict[str, Any] = {}

    @field_validator("options")
    @classmethod
    def _drop_empty(cls, options: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in options.items() if value is not None}


class DeviceEntry(_Entry):
    """What a real device and the model that rehearses it have in common."""

    twirl_gates: bool = False
    twirl_measurements: bool = False
    max_copies: Annotated[int, Field(ge=1)] | None = None
    physical_qubits: tuple[int, ...] | None = None

    @field_validator("max_copies", mode="before")
    @classmethod
    def _refuse_a_switch(cls, copies: object) -> object:
        if isinstance(copies, bool):
            raise ValueError("It should be a number of circuits. 1 runs one at a time")
        return copies

    @field_validator("physical_qubits", mode="before")
    @classmethod
    def _spell_out(cls, given: object) -> tuple[int, ...]:
        # A lone number is refused, since it may be meant as a count.
        words = ",".join(map(str, given)) if isinstance(given, list | tuple) else given
        if not isinstance(words, str) or not _QUBITS.fullmatch(words):
            raise ValueError("Name the qubits by their numbers, as [0, 1, 2, 3] or [0-19, 40-59]")
        ends = [(int(low), int(high or low)) for low, high in _RANGE.findall(words)]
        if any(low > high for low, high in ends):
            raise ValueError("Write each range from its lowest qubit to its highest")
        return tuple(sorted({qubit for low, high in set(ends) for qubit in range(low, high + 1)}))

    @property
    def limits(self) -> ChipLimits:
        return ChipLimits(self.max_copies, self.physical_qubits)

    @property
    def twirling(self) -> Twirling:
        return Twirling(self.twirl_gates, self.twirl_measurements)


class FakeEntry(DeviceEntry):
    type: Literal["fake"]
    device: str

    @field_validator("device")
    @classmethod
    def _check_device(cls, device: str) -> str:
        return check_choice("device", device, fake_device_names())


class IbmEntry(DeviceEntry):
    type: Literal["ibm"] = "ibm"
    device: str | None = None
    account: str | None = None
    instance: str | None = None
    mode: Literal["job", "batch"] = "job"
    max_qpu_seconds: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    dynamical_decoupling: Literal[False, "XX", "XpXm", "XY4"] = False

    @field_validator("mode", mode="before")
    @classmethod
    def _check_mode(cls, mode: object) -> str:
        if str(mode).lower() == "session":
            raise ValueError("A session is billed by wall time, which no cap can bound. Use batch")
        return check_choice("mode", mode, ("job", "batch"))

    @field_validator("max_qpu_seconds", mode="before")
    @classmethod
    def _refuse_yes(cls, seconds: object) -> object:
        if isinstance(seconds, bool):
            raise ValueError("It should be a number of seconds")
        return seconds

    @field_validator("dynamical_decoupling", mode="before")
    @classmethod
    def _check_sequence(cls, sequence: object) -> object:
        spelled = check_choice("sequence", str(sequence), ("false", "true", "XX", "XpXm", "XY4"))
        return {"false": False, "true": "XX"}.get(spelled, spelled)


class FilesEntry(_Entry):
    type: Literal["files"]


Entry = AerEntry | FakeEntry | FilesEntry | IbmEntry

_ENTRY_TYPES: dict[str, type[Entry]] = {
    "aer_statevector": AerEntry,
    "aer_shots": AerEntry,
    "fake": FakeEntry,
    "files": FilesEntry,
    "ibm": IbmEntry,
}


def read_entries(path: str | Path) -> dict[str, Entry]:
    """Read and check every entry of a backends file."""
    content = read_yaml(path)
    return {
        str(name): _parse_entry(name, entry, f"{path}, entry {redact(str(name))!r}")
        for name, entry in content.items()
    }


def write_starter(path: Path) -> None:
    """Write the commented starter file, unless `path` exists."""
    if path.exists():
        raise InputError(f"{path} exists already and was left as it is. Edit it, or move it away.")
    write_text(path, (files(__package__) / "starter.yaml").read_text(encoding="utf-8"))


def _parse_entry(name: object, content: object, where: str) -> Entry:
    _refuse_tokens(name, content, where)
    if not isinstance(content, dict) or "type" not in content:
        raise InputError(
            f"{where}: the key 'type' is missing. Below the entry's name, write an indented line "
            f"`type:` with one of {', '.join(_ENTRY_TYPES)}."
        )
    try:
        kind = check_choice("type", redact(str(content["type"])), _ENTRY_TYPES)
    except InputError as error:
        raise InputError(f"{where}: key 'type': {error}") from None
    given = {key: value for key, value in content.items() if value is not None}
    return validated(_ENTRY_TYPES[kind], {**given, "type": kind}, where)


def _refuse_tokens(name: object, content: object, where: str) -> None:
    pairs = [(name, content)]
    for _ in ("entry", "options"):
        pairs += [pair for _, value in pairs if isinstance(value, dict) for pair in value.items()]
    for key, value in pairs:
        words = f"{key} {value}" if isinstance(value, str) else str(key)
        if redact(words) != words or (_SECRET_KEY.search(str(key)) and not isinstance(value, dict)):
            raise InputError(
                f"{where}: the key {redact(str(key))!r} holds what looks like an API token, and "
                "this file is meant to be shared. Remove it. Set QISKIT_IBM_TOKEN, or store the "
                "token with QiskitRuntimeService.save_account."
            )


def check_aer_options(options: dict[str, Any], where: str) -> None:
    """Try each option on Aer. Apart from the schema, so that a GPU's entry blocks no other."""
    from qiskit import QuantumCircuit
    from qiskit_aer import AerError, AerSimulator

    probe = QuantumCircuit(1)
    probe.measure_all()
    known = set(AerSimulator().options)
    for name, value in options.items():
        at = f"{where}: key 'options.{name}'"
        if name in _OPTIONS_SET_BY_THE_RUN:
            raise InputError(f"{at} belongs to a run. Give {_OPTIONS_SET_BY_THE_RUN[name]}.")
        if name not in known:
            close = difflib.get_close_matches(name, known, n=1)
            hint = f"Did you mean {close[0]!r}?" if close else "See AerSimulator's documentation."
            raise InputError(f"{at} is no option of Aer. {hint}")
        try:
            works = AerSimulator(**{name: value}).run(probe, shots=1).result().success
        except (AerError, AttributeError, RuntimeError, TypeError, ValueError):
            works = False
        if not works:
            raise InputError(f"{at}: Aer cannot run here with this value. Change or remove it.")
