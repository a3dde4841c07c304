"""A circuit on a line as matrices on neighbouring qubits, which states can be put through."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, reduce
from itertools import chain, groupby
from operator import add
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from qnfl_qiskit.data.chain.evolution import exponential, split_evolution
from qnfl_qiskit.data.chain.mps import MAX_BOND, Gate, MatrixProductState, TooEntangled, evolved
from qnfl_qiskit.data.states import read_preparation
from qnfl_qiskit.storage.identity import fingerprint
from qnfl_qiskit.support.errors import InputError
from qnfl_qiskit.support.limits import MAX_SYSTEM_QUBITS, require_memory
from qnfl_qiskit.support.threads import on_threads
from qnfl_qiskit.unitaries import bare_gates, require_bound

if TYPE_CHECKING:
    from qiskit import QuantumCircuit

MAX_GATE_REACH = 7
MAX_TERM_REACH = 4
_GROUP = 4  # states that go side by side; fixed, so that threads change no rounding

PAULIS = np.array([[[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])


class _Part(NamedTuple):
    """Gates in turn, or the terms of a Hamiltonian that do not commute, times the time."""

    terms: list[Gate]
    is_evolution: bool = False


class LineCircuit:
    """`name` is what messages call it, and `is_state` says that it starts from zeros.

    Its global phase is left out.
    """

    def __init__(self, circuit: QuantumCircuit, name: str, is_state: bool = False) -> None:
        self.circuit, self._name = bare_gates(circuit, name), name
        require_bound(self.circuit, name)
        qubits = range(self.circuit.num_qubits)
        self._in_zero = set(qubits if is_state else ())
        self._parts = list(self._parts_of(self.circuit, qubits))
        self._check_finite(term for part in self._parts for term in part.terms)

    @property
    def fingerprint(self) -> str:
        terms = [term for part in self._parts for term in part.terms]
        shape = [(len(part.terms), part.is_evolution) for part in self._parts]
        firsts = np.array([self.circuit.num_qubits, *(term.first for term in terms)])
        return fingerprint(np.array(shape), firsts, *(term.matrix for term in terms))

    @cached_property
    def _program(self) -> tuple[list[Gate], float]:
        """The gates to apply, and the infidelity that splitting the evolutions leaves."""
        split = []
        for is_evolution, parts in groupby(self._parts, lambda part: part.is_evolution):
            if is_evolution:
                split += [split_evolution(part.terms, self._name) for part in parts]
            else:
                split.append((_fused(gate for part in parts for gate in part.terms), 0.0))
        return [gate for gates, _ in split for gate in gates], sum(e**0.5 for _, e in split) ** 2

    def apply(self, states: Sequence[MatrixProductState]) -> list[tuple[MatrixProductState, float]]:
        """Return what the circuit makes of each state, and an estimate of its infidelity."""
        gates, splitting = self._program
        groups = [states[at : at + _GROUP] for at in range(1, len(states), _GROUP)]
        try:
            made = evolved(states[:1], gates, looks_ahead=True)  # alone, for an early refusal
            size = sum(tensor.nbytes for tensor in made[0][0].tensors)
            require_memory(4 * size * len(states), "This training set", "Use fewer samples.")
            made += chain.from_iterable(on_threads(lambda group: evolved(group, gates), groups))
        except TooEntangled as stop:
            raise InputError(
                f"{self._name} is too entangling: about {stop.share_done:.0%} of the "
                f"way through it, the state needs a bond dimension above the limit of {MAX_BOND} "
                f"at qubit {stop.qubit}. Learn a shorter time or fewer layers, and repeat the "
                "learned circuit."
            ) from None
        return [(state, error + splitting) for state, error in made]

    def _parts_of(self, circuit: QuantumCircuit, wires: Sequence[int]) -> Iterator[_Part]:
        from qiskit.circuit import Barrier, Delay
        from qiskit.circuit.library import PauliEvolutionGate, UnitaryGate

        wire_of = dict(zip(circuit.qubits, wires, strict=True))
        for step in circuit.data:
            qubits = [wire_of[qubit] for qubit in step.qubits]
            operation: Any = None if step.is_standard_gate() else step.operation
            if not qubits or isinstance(operation, Barrier | Delay):
                continue
            if operation is not None and self._in_zero.issuperset(qubits):
                operation = _as_preparation(operation)
            if isinstance(operation, PauliEvolutionGate):
                yield self._evolution(operation, qubits)
            elif (
                isinstance(operation, UnitaryGate) or getattr(operation, "definition", None) is None
            ):
                self._check_reach(repr(step.name), qubits, MAX_GATE_REACH)
                matrix = step.matrix if operation is None else self._matrix(operation)
                yield _Part([_placed(matrix, qubits)])
            else:
                yield from self._parts_of(operation.definition, qubits)
            self._in_zero.difference_update(qubits)

    def _matrix(self, operation: Any) -> np.ndarray:
        from qiskit import QiskitError
        from qiskit.quantum_info import Operator

        try:
            return Operator(operation).data
        except (QiskitError, TypeError, ValueError):
            raise InputError(
                f"{self._name} holds {operation.name!r}, which has no unitary matrix. "
                "Use gates only."
            ) from None

    def _evolution(self, gate: Any, wires: Sequence[int]) -> _Part:
        from qiskit.quantum_info import SparseObservable

        parts = gate.operator if isinstance(gate.operator, list) else [gate.operator]
        operator = reduce(add, map(SparseObservable, parts)).as_paulis().simplify(0)
        listed = [term for term in operator.to_sparse_list() if term[0] and term[2]]
        strings = [{wires[q]: p for p, q in zip(*term[:2], strict=True)} for term in listed]
        is_near = all(max(string) - min(string) <= MAX_GATE_REACH for string in strings)
        commutes, terms = is_near and _commute(strings), []
        for string, (labels, _, coefficient) in zip(strings, listed, strict=True):
            reach = MAX_GATE_REACH if commutes else MAX_TERM_REACH
            self._check_reach(f"the term {labels}", list(string), reach)
            matrix = reduce(np.kron, [PAULIS["XYZ".index(label)] for label in reversed(labels)])
            terms.append(_placed(coefficient.real * float(gate.time) * matrix, list(string)))
        self._check_finite(terms)
        return _Part([exponential(term) for term in terms]) if commutes else _Part(terms, True)

    def _check_finite(self, gates: Iterable[Gate]) -> None:
        if not all(np.isfinite(gate.matrix).all() for gate in gates):
            raise InputError(f"{self._name} holds NaN or infinity. Check its angles and times.")

    def _check_reach(self, what: str, qubits: Sequence[int], limit: int) -> None:
        if max(qubits) - min(qubits) > limit:
            raise InputError(
                f"{self._name} is not on a line: {what} joins qubits {min(qubits)} and "
                f"{max(qubits)}. Past {MAX_SYSTEM_QUBITS} qubits they may be at most {limit} "
                "apart. Number the qubits along the line, and leave out a bond that closes a ring."
            )


def _as_preparation(operation: Any) -> Any:
    """Listed amplitudes become a matrix's first column."""
    from qiskit.circuit.library import UnitaryGate

    operation, listed = read_preparation(operation)
    if listed is None or operation.num_qubits > MAX_GATE_REACH + 1:
        return operation
    return UnitaryGate(np.linalg.qr(listed[:, None], "complete").Q)


def _commute(strings: Sequence[dict[int, str]]) -> bool:
    """Pauli strings commute where they differ on an even number of the qubits that they share."""
    on_qubit: dict[int, list[dict[int, str]]] = defaultdict(list)
    for string in strings:
        for qubit in string:
            for other in on_qubit[qubit]:
                if sum(other.get(q, pauli) != pauli for q, pauli in string.items()) % 2:
                    return False
            on_qubit[qubit].append(string)
    return True


def _placed(matrix: np.ndarray, qubits: Sequence[int]) -> Gate:
    """Turn a matrix in Qiskit's order into one on all qubits from its lowest to its highest."""
    first, count = min(qubits), max(qubits) - min(qubits) + 1
    if count == 1:
        return Gate(first, matrix)
    order = [*reversed(qubits), *(set(range(first, first + count)) - set(qubits))]
    if count > len(qubits):
        matrix = np.kron(matrix, np.eye(2 ** (count - len(qubits))))
    axes = np.argsort(order)
    tensor = matrix.reshape([2] * 2 * count).transpose(*axes, *(axes + count))
    return Gate(first, tensor.reshape(matrix.shape))


def _fused(gates: Iterable[Gate]) -> list[Gate]:
    """Multiply each gate into the last one on its qubits, if that covers them all."""
    fused: list[Gate] = []
    latest: dict[int, int] = {}
    for gate in gates:
        qubits = range(gate.first, gate.end)
        homes = {latest.get(qubit) for qubit in qubits}
        if len(homes) == 1 and (home := homes.pop()) is not None:
            first, matrix = fused[home]
            rows = matrix.reshape(2 ** (gate.first - first), len(gate.matrix), -1)
            fused[home] = Gate(first, (gate.matrix @ rows).reshape(matrix.shape))
        else:
            latest |= dict.fromkeys(qubits, len(fused))
            fused.append(gate)
    return fused
