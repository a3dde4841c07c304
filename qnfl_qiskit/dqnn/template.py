"""A network as one parameterized circuit, which a backend compiles once for all its angles."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector

from qnfl_qiskit.circuits.ansatz import default_layers, layered_ansatz, starting_angles
from qnfl_qiskit.dqnn.layers import Chain
from qnfl_qiskit.dqnn.network import Network, empty_circuit, nearest_network
from qnfl_qiskit.engine.choice import engine_for
from qnfl_qiskit.engine.column_fit import fit_columns

MAX_TEMPLATE_INPUTS = 3

_STARTS = 8
_CLOSE = 1e-10


class Template:
    """Each perceptron is a line of U3 and CNOT layers, deep enough for any that there is.

    The line starts at the perceptron's own qubit, so a device needs no swap within it.
    """

    def __init__(self, widths: Sequence[int]) -> None:
        self.widths = widths
        self._lines = [
            layered_ansatz(m + 1, default_layers(m + 1, 2**m, "line", for_device=True), "line")
            for m in widths[:-1]
        ]
        self._columns = [np.eye(2 ** (m + 1), dtype=complex)[:, ::2] for m in widths[:-1]]
        sizes = [w * line.num_parameters for w, line in zip(widths[1:], self._lines, strict=True)]
        self.num_parameters, self._ends = sum(sizes), np.cumsum(sizes)[:-1]

    def circuit(self, angles: ParameterVector) -> QuantumCircuit:
        circuit = empty_circuit(self.widths)
        layers = zip(self._lines, pairwise(circuit.qregs), self._split(list(angles)), strict=True)
        for line, (before, after), rows in layers:
            for own, row in zip(after, rows, strict=True):
                gates = line.circuit.assign_parameters(list(row))
                circuit.compose(gates, [own, *before], inplace=True, copy=False)
        return circuit

    def chain_at(self, parameters: np.ndarray) -> Chain:
        engines = map(engine_for, self._lines, self._columns)
        layers = zip(engines, self._split(parameters), strict=True)
        return Chain([np.array([engine.apply(x).output for x in rows]) for engine, rows in layers])

    def network(self, parameters: np.ndarray) -> Network:
        return nearest_network(self.widths, self.chain_at(parameters).isometries)

    def coordinates(self, network: Network) -> np.ndarray:
        """Return angles at which the circuit is this network."""
        rng, found = np.random.default_rng(0), []
        layers = zip(self._lines, self._columns, network.chain.isometries, strict=True)
        for line, columns, stack in layers:
            for isometry in stack:
                fits: list[tuple[np.ndarray, float]] = []
                while len(fits) < _STARTS and (not fits or fits[-1][1] > _CLOSE):
                    start = starting_angles(line, rng)
                    fits.append(fit_columns(line, columns, isometry, start, _CLOSE))
                found.append(min(fits, key=lambda fit: fit[1])[0])
        return np.concatenate(found)

    def _split(self, values: np.typing.ArrayLike) -> list[np.ndarray]:
        """Return, for each layer, a row of values for each perceptron."""
        parts = np.split(np.asarray(values), self._ends)
        return [part.reshape(w, -1) for part, w in zip(parts, self.widths[1:], strict=True)]
