"""A unitary Qiskit circuit, lowered once to `u` and `cx` gates held in arrays."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import CircuitInstruction, ParameterExpression, ParameterVector
from qiskit.circuit.library import CXGate, UGate
from qiskit.exceptions import QiskitError

from qnfl_qiskit.engine.angles import AngleMap, angle_map
from qnfl_qiskit.support.errors import InputError
from qnfl_qiskit.support.folders import fingerprint
from qnfl_qiskit.support.limits import MAX_CIRCUIT_GATES, MAX_SYSTEM_QUBITS

NO_CONTROL = -1

_IDLE = frozenset({"barrier", "delay", "id"})
_LOWERED = frozenset({"u", "u3", "cx"}) | _IDLE
_NOT_UNITARY = frozenset({"measure", "reset", "initialize"})


@dataclass(frozen=True, eq=False)
class LoweredCircuit:
    """Gate g acts on `targets[g]`: a `cx` from `controls[g]`, or a `u` where that is NO_CONTROL.

    `angles` gives theta, phi and lambda of each `u` in turn, and last the global phase.
    """

    num_qubits: int
    controls: np.ndarray
    targets: np.ndarray
    angles: AngleMap
    source: QuantumCircuit | None = None

    @property
    def num_parameters(self) -> int:
        return self.angles.num_parameters

    @cached_property
    def circuit(self) -> QuantumCircuit:
        """The Qiskit circuit that this stands for."""
        return self.shiftable if self.source is None else self.source

    @cached_property
    def shiftable(self) -> QuantumCircuit:
        """The `u` and `cx` circuit with a parameter of its own for each of `free_angles`.

        Two-term parameter shift is exact on it. A global phase that varies is left out.
        """
        values = self.angles.constants.tolist()
        symbols = ParameterVector("theta", len(self._free))
        for position, symbol in zip(self._free.tolist(), symbols, strict=True):
            values[position] = symbol
        circuit = QuantumCircuit(self.num_qubits, global_phase=values[-1])
        qubits, upcoming = circuit.qubits, iter(values)
        u, cx = UGate(0, 0, 0)._standard_gate, CXGate()._standard_gate
        instruction = CircuitInstruction.from_standard
        for control, target in zip(self.controls.tolist(), self.targets.tolist(), strict=True):
            if control == NO_CONTROL:
                angles = (next(upcoming), next(upcoming), next(upcoming))
                circuit._append(instruction(u, (qubits[target],), angles))
            else:
                circuit._append(instruction(cx, (qubits[control], qubits[target]), ()))
        return circuit

    @cached_property
    def parameters_are_angles(self) -> bool:
        """Whether each parameter is one angle of one `u`, up to its sign and an offset."""
        return self.angles.is_one_to_one(self._free)

    @cached_property
    def identity(self) -> str:
        """A short text that tells this circuit from others, whatever its parameters' names."""
        probe = np.cos(np.arange(self.num_parameters)) / 4 + 0.5
        return fingerprint(self.controls, self.targets, self.angles.values(probe))

    def free_angles(self, parameters: np.ndarray) -> np.ndarray:
        """The angles of `u` gates that depend on parameters."""
        return self.angles.values(parameters)[self._free]

    def pull_back(self, parameters: np.ndarray, free_gradient: np.ndarray) -> np.ndarray:
        """Turn a gradient in `free_angles` into one in the parameters."""
        gradient = np.zeros(len(self.angles.constants))
        gradient[self._free] = free_gradient
        return self.angles.pull_back(parameters, gradient)

    def check_parameters(self, parameters: ArrayLike, name: str = "The angles") -> np.ndarray:
        values = np.asarray(parameters)
        if values.shape != (self.num_parameters,) or values.dtype.kind not in "fiu":
            raise InputError(
                f"{name} must be {self.num_parameters:,} real numbers, in the order of "
                f"ansatz.parameters; got shape {values.shape} of {values.dtype}."
            )
        if not np.isfinite(values).all():
            raise InputError(f"{name} hold NaN or infinity.")
        return values.astype(float, copy=False)

    @cached_property
    def _free(self) -> np.ndarray:
        return np.flatnonzero(self.angles.varies[:-1])


def lower(circuit: QuantumCircuit | LoweredCircuit) -> LoweredCircuit:
    """Translate a unitary circuit, keeping its global phase and the order of its parameters."""
    if isinstance(circuit, LoweredCircuit):
        return circuit
    if not isinstance(circuit, QuantumCircuit):
        raise InputError(f"The ansatz must be a QuantumCircuit, not {type(circuit).__name__}.")
    if not 1 <= circuit.num_qubits <= MAX_SYSTEM_QUBITS:
        raise InputError(
            f"The circuit has {circuit.num_qubits} qubits; the limit is 1 to {MAX_SYSTEM_QUBITS}."
        )
    check_gate_count(len(circuit))
    source = circuit.copy()  # the caller may go on editing theirs
    translated = _translate(source)
    index = {qubit: position for position, qubit in enumerate(translated.qubits)}
    controls: list[int] = []
    targets: list[int] = []
    angles: list[float | ParameterExpression] = []
    for instruction in translated.data:
        name, qubits = instruction.name, instruction.qubits
        if name not in _IDLE:
            controls.append(index[qubits[0]] if name == "cx" else NO_CONTROL)
            targets.append(index[qubits[-1]])
            angles += instruction.params
    angles.append(translated.global_phase)
    return LoweredCircuit(
        source.num_qubits,
        np.array(controls, np.int32),
        np.array(targets, np.int32),
        angle_map(angles, source.parameters),
        source,
    )


def check_gate_count(count: int) -> None:
    if count > MAX_CIRCUIT_GATES:
        raise InputError(
            f"The circuit has {count:,} gates, and the limit is {MAX_CIRCUIT_GATES:,}. "
            "Use fewer layers or qubits."
        )


def _translate(circuit: QuantumCircuit) -> QuantumCircuit:
    remedy = "It must be unitary: remove measurements, resets and control flow."
    if not circuit.count_ops().keys() <= _LOWERED | _NOT_UNITARY:
        try:
            circuit = transpile(
                circuit, basis_gates=["u", "cx"], optimization_level=0, qubits_initially_zero=False
            )
        except QiskitError as error:
            raise InputError(
                f"The circuit cannot be written in u and cx gates ({error.message}). {remedy}"
            ) from None
    if others := sorted(circuit.count_ops().keys() - _LOWERED):
        raise InputError(f"The circuit holds {', '.join(others)}. {remedy}")
    check_gate_count(len(circuit))
    return circuit
