"""Which qubits may share a CNOT, and routing a circuit onto them."""

from itertools import combinations
from typing import Any

import rustworkx
from qiskit import QuantumCircuit, transpile
from qiskit.transpiler import CouplingMap

from qnfl_qiskit.support.errors import InputError, check_choice, check_count

TOPOLOGIES = ("all", "line", "ring")

Edges = tuple[tuple[int, int], ...]


def edges_of(topology: Any, qubits: int) -> Edges:
    """Return the sorted, undirected edges of a name, a `CouplingMap` or a list of pairs."""
    if isinstance(topology, str):
        name = check_choice("topology", topology, TOPOLOGIES)
        steps = {"all": range(qubits), "line": (1,), "ring": (1, qubits - 1)}[name]
        return tuple((a, b) for a, b in combinations(range(qubits), 2) if b - a in steps)
    try:
        pairs = [(a, b) for a, b in topology]
    except (TypeError, ValueError):
        raise InputError(
            f"topology must be {', '.join(TOPOLOGIES)}, a CouplingMap or a list of edges such as "
            f"[(0, 1), (1, 2)], not {topology!r}."
        ) from None
    edges = set()
    for pair in pairs:
        low, high = sorted(check_count("A qubit of topology", qubit, minimum=0) for qubit in pair)
        if low == high or high >= qubits:
            raise InputError(
                f"topology has the edge {low}-{high}, but an edge must join two of the qubits 0 to "
                f"{qubits - 1}. Number the qubits that you use from 0."
            )
        edges.add((low, high))
    if not is_connected(tuple(edges), qubits):
        raise InputError(f"topology does not connect all {qubits} qubits. Add edges that do.")
    return tuple(sorted(edges))


def is_connected(edges: Edges, qubits: int) -> bool:
    return rustworkx.is_connected(_graph(edges, qubits))


def routed(circuit: QuantumCircuit, edges: Edges) -> QuantumCircuit:
    """Return the same unitary with CNOTs on the edges only: each qubit ends where it began."""
    pairs = {
        tuple(sorted(circuit.find_bit(qubit).index for qubit in step.qubits))
        for step in circuit.get_instructions("cx")
    }
    if pairs <= set(edges):
        return circuit
    qubits = circuit.num_qubits
    moved = transpile(
        circuit,
        basis_gates=["u", "cx"],
        coupling_map=CouplingMap([*edges, *(edge[::-1] for edge in edges)]),
        initial_layout=list(range(qubits)),
        optimization_level=0,  # higher levels round gates that are nearly special
        seed_transpiler=0,
    )
    homes = {wire: qubit for qubit, wire in enumerate(moved.layout.final_index_layout())}
    back = QuantumCircuit(qubits).compose(moved)
    for a, b in rustworkx.graph_token_swapper(_graph(edges, qubits), homes, seed=0):
        back.cx([a, b, a], [b, a, b])
    return back


def _graph(edges: Edges, qubits: int) -> rustworkx.PyGraph:
    graph = rustworkx.PyGraph()
    graph.add_nodes_from(range(qubits))
    graph.add_edges_from_no_data(list(edges))
    return graph
