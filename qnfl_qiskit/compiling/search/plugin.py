"""The search as Qiskit's `unitary_synthesis_method="qnfl"`.

Qiskit imports every installed plugin whenever it uses one, so the search loads only in `run`.
"""

from __future__ import annotations

import inspect
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
from qiskit import QuantumCircuit, transpile
from qiskit.circuit.library import get_standard_gate_name_mapping
from qiskit.converters import circuit_to_dag
from qiskit.dagcircuit import DAGCircuit
from qiskit.transpiler import CouplingMap, Target
from qiskit.transpiler.passes import UnitarySynthesis
from qiskit.transpiler.passes.synthesis.plugin import UnitarySynthesisPlugin

from qnfl_qiskit.compiling.search.coupling import Edges, edges_of, is_connected
from qnfl_qiskit.compiling.search.limits import MAX_QUBITS, checked_limits
from qnfl_qiskit.support.errors import check_choice, check_count

if TYPE_CHECKING:
    from qnfl_qiskit.compiling.search.gates import Gates

# Amplitudes are then right to about 1e-8, which `Operator.equiv` takes for equal.
_DEFAULTS = {"tol": 1e-16, "effort": None, "seconds": None, "seed": 0}


class ShortenPlugin(UnitarySynthesisPlugin):
    """Synthesizes unitaries on 3 to 6 qubits. Qiskit's own method takes the others.

    `unitary_synthesis_plugin_config` may hold `tol`, `effort`, `seconds` and `seed`, which are
    those of `shorten` and apply to each unitary.
    """

    min_qubits, max_qubits = 3, MAX_QUBITS
    supports_basis_gates = supports_coupling_map = supports_target = True
    supports_natural_direction = supports_pulse_optimize = False
    supports_gate_lengths = supports_gate_errors = False
    supported_bases = None

    def run(self, unitary: np.ndarray, **options: Any) -> DAGCircuit:
        config = dict(_DEFAULTS)
        for key, value in (options.get("config") or {}).items():
            config[check_choice("key of unitary_synthesis_plugin_config", key, _DEFAULTS)] = value
        limits = checked_limits(config["tol"], config["effort"], config["seconds"])
        qubits = len(unitary).bit_length() - 1
        coupling, wires = options.get("coupling_map", (None, ()))
        arrows = _arrows(coupling, wires, qubits)
        edges = edges_of("all" if arrows is None else arrows, qubits)
        seed = check_count("seed", config["seed"], minimum=0)
        front = _front(np.asarray(unitary, complex).tobytes(), qubits, edges, seed, *limits)
        # As in Qiskit's two-qubit synthesis, each gate is taken to keep this share of the fidelity.
        kept, d = _gate_fidelity(options.get("target")), len(unitary)
        best = min(
            reversed(front), key=lambda each: -(kept**each.cnots) * (1 + d * (1 - each.error))
        )
        return circuit_to_dag(_in_basis(best.circuit(), options.get("basis_gates"), arrows))


@lru_cache(maxsize=64)  # a circuit often repeats one unitary
def _front(
    matrix: bytes,
    qubits: int,
    edges: Edges,
    seed: int,
    tol: float,
    effort: float,
    seconds: float | None,
) -> list[Gates]:
    from qnfl_qiskit.compiling.search.goal import Goal
    from qnfl_qiskit.compiling.search.search import Search
    from qnfl_qiskit.unitaries import as_unitary

    unitary = as_unitary(np.frombuffer(matrix, complex).reshape(2**qubits, -1), "A unitary gate")
    goal = Goal.of_unitary(unitary, edges, tol)
    search = Search.start(goal, seed)
    search.run(effort, seconds)
    return search.front()


def _arrows(coupling: CouplingMap | None, wires: list[int], qubits: int) -> Edges | None:
    """The device's directed edges among the gate's qubits, or None if any two can meet.

    Before layout, the wires need not be neighbours. Then a line serves, which fits any device.
    """
    if coupling is None:
        return None
    place = {wire: index for index, wire in enumerate(wires)}
    arrows = tuple((place[a], place[b]) for a, b in coupling if a in place and b in place)
    return arrows if is_connected(arrows, qubits) else edges_of("line", qubits)


def _gate_fidelity(target: Target | None) -> float:
    """Return the pass's `approximation_degree`, or for None the device's usual gate fidelity."""
    # Qiskit hands the degree to no plugin but its own, so it is read from the pass that calls.
    frame = inspect.currentframe()
    while frame is not None and not isinstance(frame.f_locals.get("self"), UnitarySynthesis):
        frame = frame.f_back
    degree = getattr(frame and frame.f_locals["self"], "_approximation_degree", 1.0)
    if degree is not None:
        return float(degree)
    errors = [
        each.error
        for places in (target or {}).values()
        for qubits, each in places.items()
        if len(qubits or ()) == 2 and each is not None and each.error is not None
    ]
    return 1 - float(np.median(errors or [0]))


def _in_basis(
    circuit: QuantumCircuit, basis: set[str] | None, arrows: Edges | None
) -> QuantumCircuit:
    """Translate, with gates in the edges' directions. A discrete basis is left to later passes."""
    standard = get_standard_gate_name_mapping()
    gates = [standard[name] for name in sorted(basis or ()) if name in standard]
    gates = [gate for gate in gates if gate.num_qubits in (1, 2)]
    if not any(gate.params for gate in gates) or all(gate.num_qubits == 1 for gate in gates):
        return circuit
    return transpile(
        circuit,
        basis_gates=[gate.name for gate in gates],
        coupling_map=arrows and CouplingMap(arrows),
        initial_layout=arrows and list(range(circuit.num_qubits)),
        optimization_level=1,
    )
