"""The loss on pairs that may be mixed, Tr(V rho V^H - sigma)^2 / 2, on each kind of backend."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from qnfl_qiskit.circuits.lowering import LoweredCircuit
from qnfl_qiskit.circuits.overlap import OVERLAP_TESTS
from qnfl_qiskit.circuits.randomized import RANDOMIZED
from qnfl_qiskit.circuits.tomography import TOMOGRAPHY
from qnfl_qiskit.compiling.purification import require_swap_test
from qnfl_qiskit.data.mixed.distances import Distances, LossSpan
from qnfl_qiskit.engine.cpu.engine import step_seconds
from qnfl_qiskit.losses.exact import ExactLoss
from qnfl_qiskit.losses.mixed_swap import MixedSwapLoss
from qnfl_qiskit.losses.objective import Objective
from qnfl_qiskit.losses.problem import CircuitProblem
from qnfl_qiskit.support.errors import InputError


class MixedLoss(ExactLoss):
    data: Any

    def __init__(self, data: Any, ansatz: LoweredCircuit) -> None:
        self.data, self.ansatz, self.basis = data, ansatz, data.geometry.basis
        self.step_seconds = step_seconds(ansatz, self.basis.shape[1])

    @property
    def span(self) -> LossSpan:
        return self.data.span

    @cached_property
    def overlaps(self) -> Distances:  # type: ignore[override]
        return self.data.distances(self.basis)


class MixedProblem(CircuitProblem):
    data: Any

    def exact(self) -> Objective:
        return MixedLoss(self.data, self.ansatz)

    def on_statevectors(self, aer_options: Mapping[str, Any]) -> Objective:
        from qnfl_qiskit.losses.mixed_on_aer import after_inputs
        from qnfl_qiskit.losses.statevector import on_aer

        loss = MixedLoss(self.data, self.ansatz)
        return on_aer(loss, aer_options, lambda: after_inputs(self.data, self.ansatz.circuit))

    def sampled(self, is_noisy: bool, options: Mapping[str, Any]) -> Any:
        if self.data.noise == 1:
            raise InputError(
                "The outputs are pure noise, so no shots can teach a unitary. Use less noise."
            )
        if options["as_written"] or options["overlap"] == RANDOMIZED:
            name = "as_written" if options["as_written"] else "The overlap randomized"
            raise InputError(
                f"{name} is for pure states, and these pairs have mixed ones. Leave it out."
            )
        if options["overlap"] == TOMOGRAPHY:
            return super().sampled(is_noisy, options)
        test = OVERLAP_TESTS[options["overlap"]]
        require_swap_test(test)
        return MixedSwapLoss(self.data, self.ansatz, test, is_noisy, options["shots"])

    def check_on_aer(self, parameters: Any) -> Any:
        from qnfl_qiskit.losses.mixed_on_aer import mixed_aer_check

        return mixed_aer_check(self.data, self.ansatz, parameters)
