"""Circuits that compare a network's outputs with the wanted ones, and what their counts mean."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from qiskit import QuantumCircuit, QuantumRegister

from qnfl_qiskit.circuits.counts import Counts, Estimate
from qnfl_qiskit.circuits.overlap import OVERLAP_TESTS, DestructiveSwap
from qnfl_qiskit.compiling.purification import compared_with, prepare_purified, require_swap_test
from qnfl_qiskit.data.densities import purities
from qnfl_qiskit.dqnn.pairs import Pairs
from qnfl_qiskit.support.errors import check_choice
from qnfl_qiskit.support.limits import require_memory

Run = tuple[QuantumCircuit, list[int]]
"""A circuit, and its qubits that end up holding the network's output and the reference."""


class Preparations:
    """Each pair's circuits, found once. `fit` makes them short, which only noise repays."""

    def __init__(self, pairs: Pairs, fit: bool = True) -> None:
        self.pairs, self._fit = pairs, fit

    @cached_property
    def inputs(self) -> list[QuantumCircuit]:
        return self._side(0)

    @cached_property
    def outputs(self) -> list[QuantumCircuit]:
        return self._side(1)

    def through(self, body: QuantumCircuit) -> list[Run]:
        """Send each input through a network's circuit."""
        gates = self.pairs.size * len(body)
        require_memory(600 * gates, f"Circuits of {gates:,} gates in all", "Measure fewer pairs.")
        first, total = body.qregs[0], body.num_qubits
        compared = list(range(total - body.qregs[-1].size, total + self.pairs.reference_qubits))
        runs = []
        for preparation in self.inputs:
            others = QuantumRegister(preparation.num_qubits - first.size, "reference")
            circuit = QuantumCircuit(*body.qregs, *([others] if others.size else []))
            circuit.compose(preparation, [*first, *others], inplace=True)
            circuit.compose(body, body.qubits, inplace=True, copy=False)
            runs.append((circuit, compared))
        return runs

    def _side(self, side: int) -> list[QuantumCircuit]:
        d = 2 ** self.pairs.qubits[side]
        return [prepare_purified(state, d, self._fit) for state in self.pairs[side]]


class SwapTests:
    """A test of each output against the wanted one, which measures Tr(rho sigma).

    Mixed outputs need Tr(rho^2) too, from a second test of each against a copy of the network.
    """

    def __init__(self, preparations: Preparations, overlap: str | None) -> None:
        name = check_choice("overlap for a network", overlap or DestructiveSwap.name, OVERLAP_TESTS)
        self.preparations, self.test = preparations, OVERLAP_TESTS[name]
        pairs = preparations.pairs
        self._size, self._has_twin = pairs.size, pairs.has_mixed_outputs
        self._impurity = 1 - float(purities(pairs.outputs).mean())
        if self._has_twin:
            require_swap_test(self.test)

    def __len__(self) -> int:
        return self._size * (1 + self._has_twin)

    def qubits(self, widths: Sequence[int]) -> int:
        """At least so many are needed."""
        references = self.preparations.pairs.reference_qubits
        return sum(widths[:-1]) + self.test.qubits(widths[-1] + references)

    def circuits(self, body: QuantumCircuit, twin: QuantumCircuit) -> list[QuantumCircuit]:
        runs, expected = self.preparations.through(body), self.preparations.outputs
        if self._has_twin:
            runs = runs * 2
            expected = expected + [_compared_first(*run) for run in self.preparations.through(twin)]
        return [
            compared_with(self.test, *run, other) for run, other in zip(runs, expected, strict=True)
        ]

    def losses(self, counts: Sequence[Counts], twin_weight: float = 0.5) -> np.ndarray:
        """Return the loss at each setting."""
        crossed = self.test.losses(counts[: self._size])
        if not self._has_twin:
            return crossed
        return crossed - twin_weight * self.test.losses(counts[self._size :]) - self._impurity / 2

    def estimate(self, counts: Sequence[Counts]) -> Estimate:
        crossed = self.test.estimate(counts[: self._size]).stderr
        doubled = self.test.estimate(counts[self._size :]).stderr if self._has_twin else 0
        return Estimate(float(self.losses(counts)[0]), math.hypot(crossed, doubled / 2))


def _compared_first(circuit: QuantumCircuit, compared: list[int]) -> QuantumCircuit:
    order = compared + [qubit for qubit in range(circuit.num_qubits) if qubit not in compared]
    return QuantumCircuit(circuit.num_qubits).compose(circuit, np.argsort(order).tolist())
