"""Every option of a training, declared once.

The keywords of `train`, the command line, a study's keys and a folder's identity all derive from
`OPTIONS`. This module is imported for `qnfl --help`, so it loads no heavy library.
"""

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal, TypeVar

from qnfl_qiskit.support.errors import (
    InputError,
    check_choice,
    check_count,
    check_nonnegative,
    check_share,
)

DEFAULT_TOL = 1e-6
MAX_SHOTS = 10**12

Group = Literal["data", "ansatz", "backend", "training", "network"]
Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class Option:
    """One option. Left out or None, it has its `default`, and None leaves that to the method.

    Attributes:
        type: What a command line or a study file gives. For a file, Python takes what it holds.
        check: Given the name and a value, returns the value tidied, or raises `InputError`.
        choices: The names that it may take.
        shots: True if only backends with shots have a use for it, False if only the others.
        is_key: Whether a study may vary it.
        format: The first format of folders to know it. Later ones count only where they are
            not at their default, so that a new option changes no seed and no folder's name.
        phrase: How a legend words a value; {s} makes a plural.
    """

    name: str
    type: type
    group: Group
    help: str
    _: KW_ONLY
    default: Any = None
    check: Callable[[str, Any], Any] | None = None
    choices: Callable[[], Iterable[str]] | None = None
    shots: bool | None = None
    is_key: bool = True
    format: int = 2
    phrase: str = "{name} {value}"

    def checked(self, value: Any) -> Any:
        if value is None:
            return self.default
        if self.check is not None:
            return self.check(self.name, value)
        return value if self.choices is None else check_choice(self.name, value, self.choices())

    def applies(self, takes_shots: bool) -> bool:
        return self.shots in (None, takes_shots)

    def counts(self, value: Any) -> bool:
        """Whether this value is part of an identity."""
        return self.format == 1 or value not in (None, self.default)


def _structures() -> Iterable[str]:
    from qnfl_qiskit.data.generators import STRUCTURES

    return STRUCTURES


def _topologies() -> Iterable[str]:
    from qnfl_qiskit.circuits.ansatz import TOPOLOGIES

    return TOPOLOGIES


def _overlaps() -> Iterable[str]:
    from qnfl_qiskit.circuits.overlap import OVERLAP_TESTS
    from qnfl_qiskit.circuits.randomized import RANDOMIZED
    from qnfl_qiskit.circuits.tomography import TOMOGRAPHY

    return [*OVERLAP_TESTS, RANDOMIZED, TOMOGRAPHY]


def _optimizers() -> Iterable[str]:
    from qnfl_qiskit.methods.registry import method_names

    return [*method_names(), "ascent"]  # which only a dissipative network takes


def _widths(name: str, widths: Any) -> str:
    from qnfl_qiskit.widths import check_widths

    return "-".join(map(str, check_widths(widths)))


def _qubits(name: str, qubits: Any) -> int:
    from qnfl_qiskit.support.limits import MAX_SYSTEM_QUBITS

    if (count := check_count(name, qubits)) > MAX_SYSTEM_QUBITS:
        raise InputError(
            f"{name} must be at most {MAX_SYSTEM_QUBITS}, not {count:,}. For more, give a circuit "
            "on a line as the target, and leave qubits out."
        )
    return count


def _true_or_none(name: str, flag: Any) -> bool | None:
    if flag not in (True, False):
        raise InputError(f"{name} must be true or false, not {flag!r}.")
    return bool(flag) or None


def _name_or_object(name: str, optimizer: Any) -> Any:
    return check_choice(name, optimizer, _optimizers()) if isinstance(optimizer, str) else optimizer


_count = partial(check_count, maximum=MAX_SHOTS)
_first = partial(Option, format=1)

# The keys of format 1 keep this order, from which the seeds and folders of trials derive.
# fmt: off
OPTIONS: list[Option] = [
    _first("structure", str, "data", "random, varying-rank, orthogonal, dependent, product, or "
           "mixed: density matrices of this rank, with no reference.",
           default="random", choices=_structures, phrase="{value} inputs"),
    _first("qubits", int, "data", "System qubits of a Haar-random target.",
           check=_qubits, phrase="{value} qubit{s}"),
    _first("rank", int, "data", "The inputs' Schmidt rank; 1 is no entanglement.",
           default=1, check=_count),
    _first("samples", int, "data", "Training pairs to generate.",
           default=1, check=_count, phrase="{value} sample{s}"),
    _first("amplitudes", str, "data", "Schmidt amplitudes: random, equal, or numbers like "
           "0.8,0.6. On shots, equal ones are learned best.",
           default="random", phrase="{value} amplitudes"),
    _first("backend", str, "backend", "exact, aer_statevector, aer_shots, a device model such as "
           "fake_fez, ibm, or an entry of backends.yaml. In Python also a Qiskit BackendV2.",
           default="exact"),
    _first("optimizer", str, "training", "conditioned, lbfgs, adam, likelihood, tomography, spsa "
           "or nft; by default the best for the backend and the data. In Python also a "
           "qiskit-machine-learning Optimizer.",
           check=_name_or_object, choices=_optimizers),
    _first("overlap", str, "backend", "On shots: destructive-swap, ancilla-swap, "
           "compute-uncompute, randomized or tomography; by default the first, unless that is too "
           "large or the pairs are mixed.",
           choices=_overlaps, shots=True, phrase="{value}"),
    _first("shots", int, "backend", "Shots for each circuit and angle setting.",
           check=_count, shots=True, phrase="{value} shot{s}"),
    _first("budget", int, "training", "The most shots in all, the last measurement included. "
           "A larger one on a run's folder buys only the difference.",
           check=_count, shots=True),
    _first("tol", float, "training", f"The loss at which to stop: {DEFAULT_TOL:g}, or the floor of "
           "rounded data if that is higher.", check=check_nonnegative, shots=False),
    _first("max_iterations", int, "training", "The most steps; by default the optimizer's own.",
           check=partial(_count, minimum=0)),
    _first("topology", str, "ansatz", "ring (default on simulators), line (default on devices) or "
           "brick (general two-qubit gates; default past 12 qubits).",
           choices=_topologies, phrase="{value}"),
    _first("layers", int, "ansatz", "Layers of the topology; by default as many as the data need, "
           "or 7 past 12 qubits.",
           check=_count, phrase="{value} layer{s}"),
    Option("entropy", float, "data", "In place of amplitudes: each input's entanglement in bits.",
           check=check_nonnegative, phrase="{value} bit{s}"),
    Option("noise", float, "data", "The share of each output's system that is depolarised, from 0 "
           "to 1.", check=check_share),
    Option("target", Path, "data", "Your own target: a circuit, a matrix, or a channel's Kraus "
           "operators. Past 12 qubits, a circuit on a line."),
    Option("data", Path, "data", "Your own pairs: an .npz with inputs, outputs and system_qubits."),
    Option("ansatz", Path, "ansatz", "Your own parameterized circuit on the system qubits."),
    Option("initial_circuit", Path, "ansatz", "A circuit on a line, such as a coarse Trotter step, "
           "at which a brick wall starts.", phrase="from {value}"),
    Option("restarts", int, "training", "The most further starts after one that ends in a minimum "
           "above tol; by default as many as take a few seconds.",
           check=partial(_count, minimum=0), shots=False, phrase="{value} restart{s}"),
    Option("widths", str, "network", "Train a dissipative network of these layers, as 2-3-2.",
           check=_widths, phrase="network {value}"),
    Option("as_written", bool, "backend", "On shots: make each output by running the target's "
           "circuit unchanged, as a black box.", check=_true_or_none, shots=True,
           phrase="as written"),
    Option("validation", Path, "training", "Held-out pairs, from which the risk is estimated.",
           is_key=False),
    Option("for_device", bool, "ansatz", "Use a device's shorter ansatz, on any backend.",
           default=False, is_key=False),
    Option("initial_point", Path, "training", "Starting angles in the order of ansatz.parameters, "
           "such as a run's parameters.npy.", is_key=False),
    Option("backends", Path, "backend", "The file of backend entries, if not backends.yaml in the "
           "working folder.", is_key=False),
    Option("max_qpu_seconds", float, "backend", "The most time to spend on real hardware: 60, "
           "unless backends.yaml says otherwise.", is_key=False),
    Option("max_shots", int, "backend", "The most shots to spend on real hardware, across resumes.",
           check=partial(_count, minimum=0), is_key=False),
]
# fmt: on


def declared(*groups: Group) -> list[Option]:
    return [option for option in OPTIONS if option.group in groups]


def checked_options(given: Mapping[str, Any], *groups: Group) -> dict[str, Any]:
    """Return every option of these groups, checked or at its default. Others are refused."""
    options = {option.name: option.checked(given.get(option.name)) for option in declared(*groups)}
    if unknown := sorted(given.keys() - options.keys()):
        raise TypeError(f"Unknown option {unknown[0]!r}. Choose from: {', '.join(options)}.")
    return options


def design_of(options: Mapping[str, Any]) -> dict[str, Any]:
    """Pick out the options that say how `random_training_set` draws the inputs."""
    keys = [option for option in declared("data") if option.is_key and option.type is not Path]
    return {
        option.name: options[option.name]
        for option in keys
        if option.name not in ("qubits", "noise")
    }


def described(option: Option) -> str:
    return option.help + (f" Default: {option.default}." if option.default else "")


def with_options(*groups: Group) -> Callable[[Function], Function]:
    """Spell out a function's `**options` for `help`. Its docstring must end with its `Args`."""

    def decorate(function: Function) -> Function:
        own = inspect.signature(function).parameters
        options = [option for option in declared(*groups) if option.name not in own]
        keyword = partial(inspect.Parameter, kind=inspect.Parameter.KEYWORD_ONLY)
        spelled_out(function, [keyword(each.name, default=each.default) for each in options])
        lines = [f"    {option.name}: {described(option)}" for option in options]
        function.__doc__ = "\n".join([inspect.getdoc(function) or "", *lines])
        return function

    return decorate


def spelled_out(function: Function, keywords: list[inspect.Parameter]) -> Function:
    """Show these keywords in the function's signature, in place of its `**` parameter."""
    signature = inspect.signature(function)
    *own, _ = signature.parameters.values()
    vars(function)["__signature__"] = signature.replace(parameters=own + keywords)
    return function
