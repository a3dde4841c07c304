"""Overlap tests: circuits whose shots estimate a fidelity, and what their outcomes mean."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister
from qiskit.circuit import Qubit

from qnfl_qiskit.circuits.counts import Counts, Estimate
from qnfl_qiskit.circuits.outcomes import BellBasis, OutcomeModel, PassOrFail
from qnfl_qiskit.support.errors import InputError


class Probing(NamedTuple):
    """What a likelihood fit of p unknowns needs: `shots * p**power` shots, in `rounds` jobs.

    Without noise, `final_shots` of them give the loss an error bar of about the fit's own error.
    """

    rounds: int
    shots: int
    power: int
    final_shots: int
    max_unknowns: int


class OverlapTest(ABC):
    """Each shot scores 1 or `failed`, and the mean score is the fidelity."""

    name: str
    failed = -1.0
    # A pass or a fail says little far from the answer, so the probes must close in on it.
    probing = Probing(rounds=6, shots=180, power=2, final_shots=400, max_unknowns=63)

    @abstractmethod
    def qubits(self, width: int) -> int:
        """Return the circuit's size when `width` qubits are compared."""

    @abstractmethod
    def compare(
        self, test: QuantumCircuit, compared: list[Qubit], expected: QuantumCircuit
    ) -> list[Qubit]:
        """Append the gates that compare, after a barrier, and return the qubits to measure."""

    @abstractmethod
    def passes(self, outcomes: np.ndarray, bits: int) -> np.ndarray:
        """Say which outcomes score 1."""

    def circuit(
        self, circuit: QuantumCircuit, qubits: Sequence[int], expected: QuantumCircuit
    ) -> QuantumCircuit:
        """Return a circuit that measures <e|rho|e> into one classical register, `meas`.

        rho is the state that `circuit` leaves on `qubits`, and `expected` prepares e, with its
        qubit i standing for `qubits[i]`.
        """
        if expected.num_qubits != len(qubits):
            raise InputError(
                f"The expected state has {expected.num_qubits} qubits, "
                f"and {len(qubits)} are compared."
            )
        test = QuantumCircuit(circuit.qubits, *circuit.qregs, name=self.name.replace("-", "_"))
        test.compose(circuit, inplace=True, copy=False)
        measured = self.compare(test, [test.qubits[index] for index in qubits], expected)
        bits = ClassicalRegister(len(measured), "meas")
        test.add_register(bits)
        test.measure(measured, bits)
        return test

    def losses(self, samples: Sequence[Counts]) -> np.ndarray:
        """Return 1 minus the mean fidelity over the samples, at each angle setting."""
        passing = np.mean([self._passed(counts) / counts.totals() for counts in samples], axis=0)
        return (1 - self.failed) * (1 - passing)

    def estimate(self, samples: Sequence[Counts]) -> Estimate:
        """Return the loss at one angle setting, with its standard error."""
        shots = np.concatenate([counts.totals() for counts in samples])
        # Near a perfect fit, few shots fail or none, and their plain variance would claim
        # certainty. Two passes and two failures more, shared among the samples, keep the bar's
        # coverage there (Agresti and Coull's interval).
        added = 2 / len(samples)
        passing = (np.concatenate(list(map(self._passed, samples))) + added) / (shots + 2 * added)
        stderr = (1 - self.failed) * np.sqrt(np.sum(passing * (1 - passing) / shots)) / len(samples)
        return Estimate(float(self.losses(samples)[0]), float(stderr))

    def model(self, probes: np.ndarray, bits: int) -> OutcomeModel:
        """Model the outcomes of comparing each row of `probes` with an unknown state."""
        passes = self.passes(np.arange(2**bits, dtype=np.uint64), bits)
        return PassOrFail(probes, passes, -self.failed / (1 - self.failed))

    def _passed(self, counts: Counts) -> np.ndarray:
        return counts.totals(self.passes(counts.outcomes, counts.bits))


class DestructiveSwap(OverlapTest):
    """Bell measurements. The bits of the compared qubits come first, then the expected state's."""

    name = "destructive-swap"
    # A whole bitstring speaks of every unknown at once.
    probing = Probing(rounds=1, shots=200, power=1, final_shots=600, max_unknowns=255)

    def qubits(self, width: int) -> int:
        return 2 * width

    def compare(
        self, test: QuantumCircuit, compared: list[Qubit], expected: QuantumCircuit
    ) -> list[Qubit]:
        other = _prepare_beside(test, expected)
        test.cx(compared, other)
        test.h(compared)
        return compared + other

    def passes(self, outcomes: np.ndarray, bits: int) -> np.ndarray:
        return np.bitwise_count(outcomes & (outcomes >> np.uint64(bits // 2))) % 2 == 0

    def model(self, probes: np.ndarray, bits: int) -> OutcomeModel:
        return BellBasis(probes)


class AncillaSwap(OverlapTest):
    """Swaps under the control of an ancilla, which alone is read."""

    name = "ancilla-swap"

    def qubits(self, width: int) -> int:
        return 2 * width + 1

    def compare(
        self, test: QuantumCircuit, compared: list[Qubit], expected: QuantumCircuit
    ) -> list[Qubit]:
        other = _prepare_beside(test, expected)
        test.add_register(ancilla := QuantumRegister(1, "ancilla"))
        test.h(ancilla)
        test.cswap([ancilla[0]] * len(compared), compared, other)
        test.h(ancilla)
        return list(ancilla)

    def passes(self, outcomes: np.ndarray, bits: int) -> np.ndarray:
        return outcomes == 0


class ComputeUncompute(OverlapTest):
    """The expected state's preparation, undone.

    Only all zeros is told from the rest. The other outcomes depend on how that preparation acts on
    other states, which training may not know.
    """

    name = "compute-uncompute"
    failed = 0.0
    probing = Probing(rounds=2, shots=70, power=2, final_shots=300, max_unknowns=63)

    def qubits(self, width: int) -> int:
        return width

    def compare(
        self, test: QuantumCircuit, compared: list[Qubit], expected: QuantumCircuit
    ) -> list[Qubit]:
        test.barrier()
        test.compose(expected.inverse(), compared, inplace=True, copy=False)
        return compared

    def passes(self, outcomes: np.ndarray, bits: int) -> np.ndarray:
        return outcomes == 0


OVERLAP_TESTS: dict[str, OverlapTest] = {
    test.name: test for test in (DestructiveSwap(), AncillaSwap(), ComputeUncompute())
}


def _prepare_beside(test: QuantumCircuit, expected: QuantumCircuit) -> list[Qubit]:
    test.add_register(other := QuantumRegister(expected.num_qubits, "expected"))
    test.compose(expected, other, inplace=True, copy=False)
    test.barrier()
    return list(other)
