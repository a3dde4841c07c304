"""Measured circuits in a backend's own gates, with their angles left symbolic.

No step here approximates, resynthesizes or cancels two-qubit gates. A general transpiler does, and
can then shift a fidelity or leave an empty circuit that reads as a perfect one.
"""

from collections import Counter, deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain, repeat

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Barrier, CircuitInstruction, Measure, Parameter, Qubit
from qiskit.circuit.equivalence_library import SessionEquivalenceLibrary
from qiskit.circuit.library import CXGate, UnitaryGate
from qiskit.result import Result
from qiskit.transpiler import PassManager, Target
from qiskit.transpiler.passes import (
    BasisTranslator,
    GateDirection,
    Optimize1qGatesDecomposition,
    SetLayout,
)
from qiskit.transpiler.preset_passmanagers import generate_embed_passmanager

from qnfl_qiskit.circuits.synthesis import flattened
from qnfl_qiskit.compiling.routing import FAULTY, Device, Route, Shape, find_route, too_few_qubits
from qnfl_qiskit.support.errors import InputError, RunError, notify

_AER_GATES = frozenset(["u", "u3", "rx", "ry", "rz", "h", "x", "cx", "cz", "cswap"])


@dataclass(frozen=True)
class CircuitCost:
    """A compiled circuit's size, its chance of running without an error, and its time in seconds.

    `success` multiplies the device's gate and readout fidelities, and leaves out idle decay.
    """

    qubits: int
    two_qubit_gates: int
    depth: int
    success: float
    duration: float


class Compiler:
    """Compiles measured circuits for a device, or with `target=None` for plain Aer.

    It is deterministic, and circuits whose CNOTs come in the same order get the same qubits.
    `allowed` are the only qubits of the device to use.
    """

    def __init__(self, target: Target | None, allowed: tuple[int, ...] | None = None) -> None:
        self._target, self._allowed = target, allowed
        self._device = None if target is None else Device.of(target, allowed=allowed)
        self._translator = cache(partial(_translator, target))

    def compile(
        self, circuits: Iterable[QuantumCircuit], peers: Sequence[QuantumCircuit] = ()
    ) -> list[QuantumCircuit]:
        """`peers` are compiled circuits that these will be compared with, one by one.

        A circuit that takes as many qubits as its peer takes the same ones, whatever its CNOTs.
        """
        if (target := self._target) is None:
            return [for_aer(circuit) for circuit in circuits]
        compiled, device = [], self._device
        for circuit, peer in zip(circuits, chain(peers, repeat(None)), strict=False):
            flat = _light_cone(flattened(circuit))
            if target.num_qubits is not None and flat.num_qubits > target.num_qubits:
                raise too_few_qubits(flat.num_qubits, target.num_qubits)
            if device is not None and flat.num_qubits > len(device.readouts):
                device = self._with_faulty_qubits(target, flat.num_qubits)
            route = find_route(shape := _shape(flat), device)
            if peer is not None and device is not None:
                route = _beside(peer, route, shape, device)
            routed = _routed(flat, route, target)
            compiled.append(_without_phase(self._translator(route.physical).run(routed)))
            check_fits_device(compiled[-1], target)
        return compiled

    def _with_faulty_qubits(self, target: Target, needed: int) -> Device | None:
        if self._allowed is not None:
            raise InputError(
                f"A circuit needs {needed} qubits, and physical_qubits names no {needed} that are "
                "connected and in working order. Name more of them."
            )
        notify("The device has too few working qubits, so faulty ones are used: expect noise.")
        return Device.of(target, max_error=1.0)


def compile_circuits(
    circuits: Iterable[QuantumCircuit], target: Target | None
) -> list[QuantumCircuit]:
    return Compiler(target).compile(circuits)


def _beside(peer: QuantumCircuit, route: Route, shape: Shape, device: Device) -> Route:
    """Route the shape on the peer's qubits, unless they are more, fewer or not connected."""
    qubits = {qubit for _, on in operations_of(peer) for qubit in on}
    if qubits == set(route.physical) or len(qubits) not in (len(route.physical), shape.qubits):
        return route
    part = device.within(qubits)
    return find_route(shape, part) if len(part.readouts) == len(qubits) else route


def for_aer(circuit: QuantumCircuit) -> QuantumCircuit:
    """Return the circuit in gates that Aer runs and binds as they are, up to a global phase."""
    is_ready = all(map(_runs_on_aer, circuit.data))
    return _without_phase(circuit if is_ready else flattened(circuit, keep=_runs_on_aer))


def _runs_on_aer(instruction: CircuitInstruction) -> bool:
    """Aer goes by names alone, and would run a user's own gate called "h" as a Hadamard."""
    if instruction.is_standard_gate():
        return instruction.name in _AER_GATES
    return isinstance(instruction.operation, UnitaryGate | Barrier | Measure)


def succeeded(result: Result) -> Result:
    """Return the result of a run on Aer, which reports a failure without raising."""
    if not result.success:
        raise RunError(f"The simulation on Aer failed: {result.status}")
    return result


def check_fits_device(circuit: QuantumCircuit, target: Target) -> None:
    """Refuse a circuit with a gate that the device lacks on those qubits."""
    for name, qubits in dict.fromkeys(operations_of(circuit)):
        if not target.instruction_supported(name, qubits):
            raise InputError(
                f"The device has no {name!r} on qubits {qubits}. Compile the circuit for it first."
            )


def fault_of(target: Target, name: str, qubits: tuple[int, ...]) -> str | None:
    """Say why the compiler would avoid this operation, if it would."""
    if not target.instruction_supported(name, qubits):
        return "is out of service"
    error = getattr(target[name].get(qubits), "error", None) or 0.0
    return f"has an error rate of {error:.0%}" if error > FAULTY else None


def circuit_cost(circuit: QuantumCircuit, target: Target | None) -> CircuitCost:
    """Return what a compiled circuit asks of the device. Without one, nothing fails or lasts."""
    operations = list(operations_of(circuit))
    counts = Counter(operations)
    success, durations = 1.0, dict.fromkeys(counts, 0.0)
    for (name, qubits), count in counts.items():
        if target is not None and (properties := target[name].get(qubits)) is not None:
            success *= (1 - (properties.error or 0.0)) ** count
            durations[name, qubits] = properties.duration or 0.0
    busy_until = {qubit: 0.0 for _, qubits in counts for qubit in qubits}
    depths = dict.fromkeys(busy_until, 0)
    for name, qubits in operations:
        end = max(map(busy_until.__getitem__, qubits)) + durations[name, qubits]
        depth = max(map(depths.__getitem__, qubits)) + 1
        for qubit in qubits:
            busy_until[qubit], depths[qubit] = end, depth
    two_qubit_gates = sum(count for (_, qubits), count in counts.items() if len(qubits) == 2)
    duration, depth = max(busy_until.values(), default=0.0), max(depths.values(), default=0)
    return CircuitCost(len(busy_until), two_qubit_gates, depth, success, duration)


def binding_rows(
    compiled: QuantumCircuit, parameters: Sequence[Parameter | str], rows: np.ndarray
) -> np.ndarray:
    """Turn rows that follow `parameters` into rows that follow `compiled.parameters`.

    Names are matched, since a circuit read back from a file has new Parameter objects.
    """
    column = {str(parameter): index for index, parameter in enumerate(parameters)}
    return np.atleast_2d(rows)[:, [column[parameter.name] for parameter in compiled.parameters]]


def operations_of(circuit: QuantumCircuit) -> Iterable[tuple[str, tuple[int, ...]]]:
    index = {qubit: position for position, qubit in enumerate(circuit.qubits)}
    for instruction in circuit.data:
        if instruction.name != "barrier":
            yield instruction.name, tuple(map(index.__getitem__, instruction.qubits))


def _without_phase(circuit: QuantumCircuit) -> QuantumCircuit:
    """Drop the global phase: no measurement sees it, and Aer cannot bind a symbolic one."""
    circuit = circuit.copy()
    circuit.global_phase = 0
    return circuit


def _light_cone(flat: QuantumCircuit) -> QuantumCircuit:
    """Leave out the gates that no measurement can see, such as a controlled swap's last CNOT."""
    seen: set[Qubit] = set()
    kept = []
    for instruction in reversed(flat.data):
        if instruction.name == "measure" or not seen.isdisjoint(instruction.qubits):
            seen.update(instruction.qubits)
            kept.append(instruction)
    pruned = flat.copy_empty_like()
    for instruction in reversed(kept):
        pruned._append(instruction)
    return pruned


def _shape(flat: QuantumCircuit) -> Shape:
    operations = list(operations_of(flat))
    cnots = tuple((qubits[0], qubits[1]) for name, qubits in operations if name == "cx")
    measured = tuple(qubits[0] for name, qubits in operations if name == "measure")
    return Shape(flat.num_qubits, cnots, measured)


def _routed(flat: QuantumCircuit, route: Route, target: Target) -> QuantumCircuit:
    """Replay the circuit along the route. Each one-qubit gate waits for its qubit's next CNOT."""
    routed = QuantumCircuit(len(route.physical), name=flat.name)
    routed.add_register(*flat.cregs)
    wires = routed.qubits
    waiting: list[deque[CircuitInstruction]] = [deque() for _ in wires]
    index = {qubit: position for position, qubit in enumerate(flat.qubits)}
    for instruction in flat.data:
        for qubit in instruction.qubits:
            waiting[index[qubit]].append(instruction)

    def run_up_to_cnot(wire: int) -> None:
        while waiting[wire] and (instruction := waiting[wire].popleft()).name != "cx":
            routed._append(instruction.replace(qubits=[wires[wire]]))

    def run_cnot(control: int, other: int) -> None:
        edge = route.physical[control], route.physical[other]
        forward, backward = (target.instruction_supported("cx", e) for e in (edge, edge[::-1]))
        if forward or not backward:
            routed._append(CircuitInstruction(CXGate(), [wires[control], wires[other]]))
        else:  # Qiskit fails to turn a CNOT on a device that has ECR gates too
            routed.h([control, other])
            routed.cx(other, control)
            routed.h([control, other])

    for move in route.moves:
        a, b = move.wires
        if move.cnot:
            run_up_to_cnot(a)
            run_up_to_cnot(b)
        for pair in move.gates:
            run_cnot(*pair)
        if move.swap:
            waiting[a], waiting[b] = waiting[b], waiting[a]
    for wire in range(len(wires)):
        run_up_to_cnot(wire)
    return routed


def _translator(target: Target, physical: tuple[int, ...]) -> PassManager:
    """Return the passes that put a routed circuit on these qubits, in the device's own gates."""
    # A preset pass manager would import every plugin, and with IBM's its whole client.
    placing = PassManager([SetLayout(list(physical))]) + generate_embed_passmanager(target)
    translating = BasisTranslator(SessionEquivalenceLibrary, None, target)
    turning = [GateDirection(None, target), translating] if target.build_coupling_map() else []
    merging = Optimize1qGatesDecomposition(target=target)
    return placing + PassManager([translating, *turning, merging])
