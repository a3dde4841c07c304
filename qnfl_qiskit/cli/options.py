"""Groups of options that several commands share, and the checks that all options get."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from cyclopts import UNSET, ArgumentCollection, Group, Parameter

from qnfl_qiskit.support.errors import InputError

if TYPE_CHECKING:
    from qnfl_qiskit.runs.from_options import DataSettings

_FRACTION = re.compile(r"[-+]?\d*\.\d+|[\d.]+[eE]-\d+")


@Parameter(name="*", group=Group("Data", sort_key=1))
@dataclass(frozen=True, kw_only=True)
class DataOptions:
    qubits: int | None = None
    """System qubits of a Haar-random target."""
    target: Path | None = None
    """Your own target: .npy, .qasm, .qpy, .txt or .csv."""
    samples: int | None = None
    """Training pairs to generate (default 1)."""
    rank: int | None = None
    """Their Schmidt rank (default 1: no entanglement)."""
    structure: str | None = None
    """random (default), varying-rank, orthogonal or dependent."""
    amplitudes: str | None = None
    """Schmidt amplitudes: random (default), equal, or numbers such as 0.8,0.6."""
    data: Path | None = None
    """Your own pairs: an .npz with inputs, outputs and system_qubits."""

    def settings(self) -> "DataSettings":
        from qnfl_qiskit.runs.from_options import DataSettings

        return DataSettings(**{**vars(self), "amplitudes": _amplitudes(self.amplitudes)})


@Parameter(name="*", group=Group("Ansatz", sort_key=2))
@dataclass(frozen=True, kw_only=True)
class AnsatzOptions:
    layers: int | None = None
    """U3+CNOT layers; by default as many as the data need."""
    topology: str | None = None
    """ring (default on simulators) or line (default on devices)."""
    for_device: bool = False
    """Use a device's shorter ansatz, on any backend."""
    ansatz: Path | None = None
    """Your own parameterized circuit: OpenQASM 3 or .qpy."""


@Parameter(name="*", group=Group("Backend", sort_key=3))
@dataclass(frozen=True, kw_only=True)
class BackendOptions:
    backend: str | None = None
    """exact, aer_statevector, aer_shots, a device model such as fake_fez, ibm, or an entry of
    backends.yaml."""
    backends: Path | None = None
    """The file of entries, if not backends.yaml in the working folder."""
    overlap: str | None = None
    """destructive-swap (default), ancilla-swap or compute-uncompute."""
    shots: int | None = None
    """Shots for each circuit."""
    max_qpu_seconds: float | None = None
    """The most time to spend on real hardware (default 60)."""
    yes: bool = False
    """Spend that time without asking."""


@Parameter(name="*", group=Group("Output", sort_key=9))
@dataclass(frozen=True, kw_only=True)
class OutputOptions:
    json: bool = False
    """Print one JSON object in place of the table."""
    quiet: bool = False
    """Show no progress."""

    @property
    def progress(self) -> bool | None:
        return False if self.quiet else None


def check_values(_app: object, _commands: object, arguments: ArgumentCollection) -> None:
    """Refuse values that would pass for something else: Cyclopts rounds 2.6 to a count of 3."""
    for argument in arguments:
        for token in argument.tokens:
            if token.implicit_value is UNSET and not token.value.strip():
                raise InputError(f"{argument.name} is empty. Give it a value.")
            if argument.hint in (int, int | None) and _FRACTION.fullmatch(token.value):
                raise InputError(f"{argument.name} must be a whole number, not {token.value}.")


def _amplitudes(text: str | None) -> str | list[float] | None:
    if text is None or not any(map(str.isdigit, text)):
        return text
    try:
        return [float(number) for number in text.strip("[]() ").replace(",", " ").split()]
    except ValueError:
        raise InputError(
            f"--amplitudes must be random, equal, or numbers such as 0.8,0.6, not {text!r}."
        ) from None
