"""The qubits and couplers that a compiled circuit takes up, and moving it to others like them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import rustworkx
from qiskit import ClassicalRegister, QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.transpiler import Target

from qnfl_qiskit.compiling.native import operations_of

ANY_COUPLER = ""


class Footprint(NamedTuple):
    """Roles 0 to `size` - 1, and the gates that must be available between them."""

    size: int
    links: tuple[tuple[str, int, int], ...]

    def roles_in(self, other: "Footprint") -> tuple[int, ...] | None:
        """Return the other's role for each of these, if the two differ only in their numbering."""
        if self == other:
            return tuple(range(self.size))
        mappings = rustworkx.digraph_vf2_mapping(
            self._graph(), other._graph(), edge_matcher=str.__eq__
        )
        found = next(mappings, None)
        return None if found is None else tuple(found[role] for role in range(self.size))

    def _graph(self) -> rustworkx.PyDiGraph:
        graph = rustworkx.PyDiGraph()
        graph.add_nodes_from(range(self.size))
        graph.add_edges_from([(a, b, name) for name, a, b in self.links])
        return graph


@dataclass(frozen=True)
class Occupation:
    """A compiled circuit's footprint, its qubit in each role, and its operations on roles."""

    footprint: Footprint
    qubits: tuple[int, ...]
    operations: Counter[tuple[str, tuple[int, ...]]]

    @classmethod
    def of(cls, circuit: QuantumCircuit, target: Target) -> "Occupation":
        """Roles follow the measured bits, so they do not depend on where it was compiled for."""
        counts = Counter(operations_of(circuit))
        reads = sorted(
            (circuit.find_bit(step.clbits[0]).index, circuit.find_bit(step.qubits[0]).index)
            for step in circuit.get_instructions("measure")
        )
        pairs = [(name, *qubits) for name, qubits in counts if len(qubits) == 2]
        order = list(dict.fromkeys(qubit for _, qubit in reads))
        for qubit in order:  # it grows, to the qubits that are not read
            for _, *pair in pairs:
                order += [other for other in pair if qubit in pair and other not in order]
        order += sorted({qubit for _, qubits in counts for qubit in qubits} - set(order))
        role = {qubit: number for number, qubit in enumerate(order)}
        links = {(name, role[a], role[b]) for name, a, b in pairs}
        links |= {
            (name, role[b], role[a])
            for name, a, b in pairs
            if target.instruction_supported(name, (b, a))
        }
        return cls(
            Footprint(len(order), tuple(sorted(links | _joints(len(order), links)))),
            tuple(order),
            Counter({(name, tuple(map(role.get, on))): n for (name, on), n in counts.items()}),  # type: ignore[arg-type]
        )


def side_by_side(
    placed: Sequence[tuple[QuantumCircuit, dict[int, int]]], width: int
) -> QuantumCircuit:
    """Return one circuit that holds all, each moved from its qubits to those that it is mapped to.

    Each has a register of its own. Both the registers' names and the parameters sort in order.
    """
    whole = QuantumCircuit(width, name="side_by_side")
    angles = ParameterVector("a", sum(circuit.num_parameters for circuit, _ in placed))
    start = 0
    for number, (circuit, moves) in enumerate(placed):
        whole.add_register(bits := ClassicalRegister(circuit.num_clbits, f"place{number:04}"))
        spare = iter(sorted(set(range(width)) - set(moves.values())))
        wires = [moves[q] if q in moves else next(spare) for q in range(circuit.num_qubits)]
        own, start = angles[start : start + circuit.num_parameters], start + circuit.num_parameters
        whole.compose(circuit.assign_parameters(own), wires, bits, inplace=True, copy=False)
    return whole


def _joints(size: int, links: set[tuple[str, int, int]]) -> set[tuple[str, int, int]]:
    """Chain parts that no gate connects end to end, so that the whole lies in one place."""
    graph = rustworkx.PyGraph(multigraph=False)
    graph.add_nodes_from(range(size))
    graph.add_edges_from_no_data([link[1:] for link in links])
    parts = sorted(map(sorted, rustworkx.connected_components(graph)))
    ends = [sorted(part, key=graph.degree)[:2] for part in parts]
    joints = {(one[-1], other[0]) for one, other in pairwise(ends)}
    return {(ANY_COUPLER, *pair) for joint in joints for pair in (joint, joint[::-1])}
