"""Where a circuit's CNOTs go on a device, and which swaps they need.

Only the order of the CNOTs matters here. So circuits of one shape share one search and the same
qubits, and no angle can be rounded or cancelled on the way.
"""

from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import rustworkx
from qiskit import QuantumCircuit
from qiskit.converters import circuit_to_dag
from qiskit.dagcircuit import DAGCircuit
from qiskit.transpiler import CouplingMap, Target
from qiskit.transpiler.passes import SabreLayout, VF2Layout
from qiskit.transpiler.passes.layout.vf2_utils import ErrorMap

from qnfl_qiskit.support.errors import InputError

Edge = tuple[int, int]

FAULTY = 0.25  # an error rate above which a coupling or a readout is left alone
_MAX_SEARCHES = 200
_SEARCHED_CNOTS = 40_000
_PLACEMENT_CALLS = (1_000_000, 200_000)


class Shape(NamedTuple):
    """What routing needs to know of a circuit."""

    qubits: int
    cnots: tuple[Edge, ...]
    measured: tuple[int, ...]


class Move(NamedTuple):
    """The circuit's next CNOT on two wires, a swap of them, or the one and then the other."""

    wires: Edge
    cnot: bool
    swap: bool
    gates: tuple[Edge, ...]  # the CNOTs that do it


@dataclass(frozen=True)
class Route:
    """Moves on wires. Qubit i starts on wire i; further wires only pass states on."""

    moves: tuple[Move, ...]
    physical: tuple[int, ...]  # the device's qubit for each wire
    ends: tuple[int, ...]  # the wire on which each qubit ends

    @property
    def cost(self) -> int:
        # A further wire adds noise of its own, and doubles the state of a noisy simulation.
        return sum(len(move.gates) for move in self.moves) + len(self.physical)


@dataclass(frozen=True)
class Device:
    """The largest connected set of working qubits, with their error rates."""

    couplings: tuple[tuple[Edge, float], ...]
    readouts: tuple[tuple[int, float], ...]

    @classmethod
    def of(
        cls, target: Target, max_error: float = FAULTY, allowed: tuple[int, ...] | None = None
    ) -> "Device | None":
        """Return None for a target on which any two qubits can meet."""
        coupling_map = target.build_coupling_map()
        if coupling_map is None:
            return None
        qubits = range(target.num_qubits)
        if allowed and max(allowed) not in qubits:
            raise InputError(
                f"physical_qubits names qubit {max(allowed)}, and the device's qubits are 0 to "
                f"{qubits[-1]}. Correct it in backends.yaml."
            )
        # A qubit's one figure is its readout error, or that of its gates where they are broken.
        readout = {qubit: max(_errors(target, (qubit,)), default=0.0) for qubit in qubits}
        couplings: dict[Edge, float] = {}
        for edge in coupling_map.get_edges():
            # A route may use either direction, so the worse one counts.
            error = max(_errors(target, edge) + _errors(target, edge[::-1]), default=0.0)
            if max(error, readout[edge[0]], readout[edge[1]]) <= max_error:
                couplings[edge] = couplings[edge[::-1]] = error
        return cls(tuple(sorted(couplings.items())), tuple(readout.items())).within(
            allowed or qubits
        )

    def within(self, qubits: Collection[int]) -> "Device":
        """Return the largest connected part among these qubits."""
        readouts = [item for item in self.readouts if item[0] in qubits]
        index = {qubit: position for position, (qubit, _) in enumerate(readouts)}
        couplings = [item for item in self.couplings if index.keys() >= set(item[0])]
        graph = rustworkx.PyGraph()
        graph.add_nodes_from(readouts)
        graph.add_edges_from_no_data([(index[a], index[b]) for (a, b), _ in couplings])
        working = max(rustworkx.connected_components(graph), key=len, default=set())
        return Device(
            tuple(item for item in couplings if index[item[0][0]] in working),
            tuple(readouts[position] for position in sorted(working)),
        )


@lru_cache(maxsize=64)
def find_route(shape: Shape, device: Device | None) -> Route:
    """Return the route with the fewest CNOTs that a fixed search finds, on the best qubits."""
    wires = tuple(range(shape.qubits))
    route = Route(tuple(Move(pair, True, False, (pair,)) for pair in shape.cnots), wires, wires)
    if device is None:
        return route
    working = [qubit for qubit, _ in device.readouts]
    if shape.qubits > len(working):
        raise too_few_qubits(shape.qubits, len(working))
    index = {qubit: position for position, qubit in enumerate(working)}
    graph = CouplingMap([(index[a], index[b]) for (a, b), _ in device.couplings] or None)
    if not device.couplings:
        graph.add_physical_qubit(0)
    target = Target.from_configuration(["u", "cx", "measure"], len(working), graph)
    errors = ErrorMap(len(working))
    for (a, b), error in device.couplings:
        errors.add_error((index[a], index[b]), error)
    for qubit, error in device.readouts:
        errors.add_error((index[qubit], index[qubit]), error)

    physical = _best_qubits(route, shape.measured, target, errors)
    if physical is None:
        dag = _skeleton(shape.qubits, shape.cnots, ())
        searches = min(_MAX_SEARCHES, 1 + _SEARCHED_CNOTS // len(shape.cnots))
        routes = (_sabre_route(dag, target, seed) for seed in range(searches))
        route = min(routes, key=lambda route: route.cost)
        physical = _best_qubits(route, shape.measured, target, errors) or route.physical
    return Route(route.moves, tuple(working[position] for position in physical), route.ends)


def too_few_qubits(needed: int, usable: int) -> InputError:
    return InputError(
        f"A circuit needs {needed} qubits, and the device has {usable} connected ones. "
        "Use a larger device, a lower rank, or overlap compute-uncompute."
    )


def _errors(target: Target, qubits: tuple[int, ...]) -> list[float]:
    """Return the known error rates of the device's operations on exactly these qubits."""
    properties = (target[name].get(qubits) for name in target.operation_names)
    return [each.error for each in properties if each is not None and each.error is not None]


def _skeleton(qubits: int, cnots: tuple[Edge, ...], measured: tuple[int, ...]) -> DAGCircuit:
    circuit = QuantumCircuit(qubits, len(measured))
    for pair in cnots:
        circuit.cx(*pair)
    for bit, qubit in enumerate(measured):
        circuit.measure(qubit, bit)
    return circuit_to_dag(circuit)


def _best_qubits(
    route: Route, measured: tuple[int, ...], target: Target, errors: ErrorMap
) -> tuple[int, ...] | None:
    """Place the route where its gates and readouts err least; None if it fits nowhere."""
    gates = tuple(gate for move in route.moves for gate in move.gates)
    dag = _skeleton(len(route.physical), gates, tuple(route.ends[qubit] for qubit in measured))
    search = VF2Layout(target=target, seed=-1, call_limit=_PLACEMENT_CALLS)
    search.property_set["vf2_avg_error_map"] = errors
    search.run(dag)
    layout = search.property_set["layout"]
    return None if layout is None else tuple(layout[qubit] for qubit in dag.qubits)


def _sabre_route(dag: DAGCircuit, target: Target, seed: int) -> Route:
    sabre = SabreLayout(target, seed=seed, max_iterations=4, swap_trials=2, layout_trials=4)
    routed = sabre.run(dag)
    wire_of = {sabre.property_set["layout"][qubit]: i for i, qubit in enumerate(dag.qubits)}
    position = {qubit: index for index, qubit in enumerate(routed.qubits)}
    steps = [
        (node.name == "swap", *(wire_of.setdefault(position[q], len(wire_of)) for q in node.qargs))
        for node in routed.op_nodes()
    ]
    holders = list(range(len(wire_of)))
    for is_swap, a, b in steps:
        if is_swap:
            holders[a], holders[b] = holders[b], holders[a]
    ends = tuple(holders.index(qubit) for qubit in range(dag.num_qubits()))
    return Route(_moves(steps), tuple(wire_of), ends)


def _moves(steps: list[tuple]) -> tuple[Move, ...]:
    """Turn CNOTs and swaps into moves, using the two cases in which a swap costs less than three.

    After a CNOT on the same wires it adds one, and with a wire still in |0> it takes two.
    """
    moves: list[Move] = []
    last: dict[int, int] = {}  # each wire's latest move; a wire without one is still in |0>
    for is_swap, a, b in steps:
        before = moves[last[a]] if a in last and last[a] == last.get(b) else None
        if before is not None and is_swap and not before.swap:
            moves[last[a]] = Move(before.wires, True, True, (before.wires[::-1], before.wires))
        elif not is_swap:
            last[a] = last[b] = len(moves)
            moves.append(Move((a, b), True, False, ((a, b),)))
        elif a in last and b in last:
            last[a] = last[b] = len(moves)
            moves.append(Move((a, b), False, True, ((a, b), (b, a), (a, b))))
        elif a in last or b in last:
            full, empty = (a, b) if a in last else (b, a)
            del last[full]
            last[empty] = len(moves)
            moves.append(Move((a, b), False, True, ((full, empty), (empty, full))))
        else:
            moves.append(Move((a, b), False, True, ()))
    return tuple(moves)
