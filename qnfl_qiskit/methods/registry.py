"""Which methods there are, and which of them trains a given problem."""

from collections.abc import Mapping
from typing import Any

from qnfl_qiskit.backends.backend import Backend, Problem
from qnfl_qiskit.circuits.overlap import DestructiveSwap
from qnfl_qiskit.circuits.randomized import RANDOMIZED
from qnfl_qiskit.circuits.tomography import TOMOGRAPHY
from qnfl_qiskit.losses.chain import ONLY_EXACT
from qnfl_qiskit.losses.problem import CircuitProblem
from qnfl_qiskit.methods.chain import ChainLbfgs
from qnfl_qiskit.methods.conditioned import Conditioned
from qnfl_qiskit.methods.descent import Adam, Lbfgs
from qnfl_qiskit.methods.external import (
    External,
    MeasuredExternal,
    MeasuredNft,
    MeasuredSpsa,
    Nft,
    Spsa,
)
from qnfl_qiskit.methods.likelihood.method import MaximumLikelihood
from qnfl_qiskit.methods.method import Method
from qnfl_qiskit.methods.tomography import Tomography
from qnfl_qiskit.methods.variational import MeasuredAdam
from qnfl_qiskit.support.errors import InputError, check_choice, notify
from qnfl_qiskit.support.limits import MAX_SYSTEM_QUBITS, is_wide

# The default is the first that runs on the backend and has no objection to the problem.
METHODS: list[type[Method]] = [
    Conditioned,
    Lbfgs,
    Adam,
    MaximumLikelihood,
    Spsa,
    Nft,
    MeasuredSpsa,
    MeasuredNft,
    MeasuredAdam,
    Tomography,
]


def method_names() -> list[str]:
    return list(dict.fromkeys(method.name for method in METHODS))


def method_defaults(options: Mapping[str, Any], backend: Backend) -> Mapping[str, Any]:
    name = options["optimizer"]
    named = (method for method in METHODS if method.name == name and method.runs_on(backend))
    return next((method(options).defaults for method in named), {})


def choose_overlap(
    problem: Problem[Any], backend: Backend, options: Mapping[str, Any], to_train: bool = False
) -> str | None:
    """Return the overlap that was asked for, or else the swap test unless it is too large.

    Mixed pairs get tomography, unless their optimizer needs a swap test.
    """
    if options["overlap"] is not None or not backend.takes_shots:
        return options["overlap"]
    swap, optimizer = DestructiveSwap.name, options.get("optimizer")
    if optimizer == Tomography.name:
        return TOMOGRAPHY
    if optimizer not in (None, MaximumLikelihood.name):
        return swap
    loss = backend.loss(problem, {**options, "overlap": swap})
    if better := loss.better_overlap(to_train):
        return better
    try:
        backend.check(loss.circuits)
    except InputError:
        return RANDOMIZED
    return swap


def choose_method(problem: CircuitProblem, backend: Backend, options: Mapping[str, Any]) -> Method:
    """Return the method that the option `optimizer` names or holds, or else the default."""
    objections: list[str] = []
    candidates = _for_chains if is_wide(problem.ansatz.num_qubits) else _candidates
    methods = candidates(options["optimizer"], backend, options)
    suited = [each for each in methods if each.obstacle(problem, options) is None]
    if not suited:
        obstacle = methods[0].obstacle(problem, options)
        raise InputError(f"This optimizer does not work with {obstacle}. Leave optimizer out.")
    for candidate in suited:
        method = candidate(options)
        if (objection := method.objection(problem)) is None:
            if objections:
                notify(f"In place of the usual optimizer, {method.name} is used. {objections[0]}")
            return method
        objections.append(objection)
    raise InputError(objections[0])


def _for_chains(optimizer: Any, backend: Backend, options: Mapping[str, Any]) -> list[type[Method]]:
    if not ChainLbfgs.runs_on(backend):
        raise InputError(ONLY_EXACT)
    if optimizer not in (None, ChainLbfgs.name):
        raise InputError(
            f"Past {MAX_SYSTEM_QUBITS} qubits the optimizer is {ChainLbfgs.name}. Leave optimizer "
            "out. For one of your own, FidelityLoss gives the loss and its gradient."
        )
    return [ChainLbfgs]


def _candidates(optimizer: Any, backend: Backend, options: Mapping[str, Any]) -> list[type[Method]]:
    available = [method for method in METHODS if method.runs_on(backend)]
    if optimizer is None:
        return available
    if isinstance(optimizer, str):
        name = check_choice("optimizer", optimizer, method_names())
        if named := [method for method in available if method.name == name]:
            return named
        raise InputError(
            f"The optimizer {name!r} does not run on the backend {backend.name!r}. "
            f"Choose from: {', '.join(method.name for method in available)}."
        )
    if isinstance(optimizer, type) or not hasattr(optimizer, "is_gradient_supported"):
        raise InputError(
            f"optimizer must be a name or a qiskit-machine-learning Optimizer object, "
            f"not {optimizer!r}."
        )
    if backend.is_paid and options["budget"] is None:
        raise InputError(
            "On real hardware an optimizer object needs a budget, so that its cost is known "
            "before it starts. Give budget, in shots."
        )
    return [MeasuredExternal if backend.takes_shots else External]
