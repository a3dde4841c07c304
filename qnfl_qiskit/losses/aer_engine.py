"""The engine's two sweeps, with every state produced by Aer.

The columns are one state, with their index on further qubits. The reverse sweep takes them and the
cotangent back through the circuit together, and saves both after each round of rotations. Each
derivative is then a small contraction of the snapshot at its place.
"""

import itertools
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction
from qiskit.circuit.library import CXGate, UGate
from qiskit_aer import AerSimulator
from qiskit_aer.library import SaveStatevector, SetStatevector

from qnfl_qiskit.circuits.lowering import NO_CONTROL, LoweredCircuit
from qnfl_qiskit.circuits.synthesis import qubits_for
from qnfl_qiskit.compiling.native import succeeded

_SNAPSHOT_BYTES = 2**26  # in one run of Aer
_U, _CX = UGate(0, 0, 0)._standard_gate, CXGate()._standard_gate


class AerEngine:
    def __init__(
        self, circuit: LoweredCircuit, columns: np.ndarray, simulator: AerSimulator
    ) -> None:
        self._circuit, self._columns, self._simulator = circuit, columns, simulator
        self._width = 2 ** qubits_for(columns.shape[1])
        is_u = circuit.controls == NO_CONTROL
        self._numbers = np.where(is_u, is_u.cumsum() - 1, -1)  # each gate's place among the `u`
        varies = circuit.angles.varies[:-1].reshape(-1, 3).any(axis=1)
        self._rounds = _rounds(circuit, is_u & np.append(varies, False)[self._numbers])

    def apply(self, parameters: np.ndarray) -> "AerSweep":
        return AerSweep(self, parameters)

    def forward(self, angles: np.ndarray) -> np.ndarray:
        order = [gate for fixed, turned in self._rounds for gate in (*fixed, *turned)]
        state = np.pad(self._columns, ((0, 0), (0, self._width - self._columns.shape[1])))
        return self._run(state, angles, [order])[0]

    def backward(self, angles: np.ndarray, output: np.ndarray, cotangent: np.ndarray) -> np.ndarray:
        """Return the gradient in each `u` gate's three angles."""
        gradient = np.zeros_like(angles)
        if not (size := np.linalg.norm(cotangent)):
            return gradient
        pad = (0, 0), (0, self._width - cotangent.shape[1])
        state = np.hstack([output, np.pad(cotangent * (np.linalg.norm(output) / size), pad)])
        scale, inverse = size / np.linalg.norm(output), -angles[:, [0, 2, 1]]
        # Each leg ends right after a round's rotations, where their derivatives are taken.
        later = self._rounds[:0:-1]
        legs = [[*turned[::-1], *fixed[::-1]] for fixed, turned in later]
        rounds = [turned for _, turned in self._rounds[-2::-1]]
        stretch = max(1, _SNAPSHOT_BYTES // state.nbytes)
        for first in range(0, len(legs), stretch):
            snapshots = self._run(state, inverse, legs[first : first + stretch])
            self._add_derivatives(gradient, angles, snapshots, rounds[first : first + stretch])
            state = snapshots[-1]
        return scale * gradient

    def _run(self, state: np.ndarray, angles: np.ndarray, legs: list[list[int]]) -> np.ndarray:
        """Return the state, system by column, after each leg of gates."""
        circuit, norm = QuantumCircuit(qubits_for(state.size)), np.linalg.norm(state)
        system, values = circuit.qubits[qubits_for(state.shape[1]) :], angles.tolist()
        controls, targets = self._circuit.controls.tolist(), self._circuit.targets.tolist()
        numbers, gate = self._numbers.tolist(), CircuitInstruction.from_standard
        circuit._append(CircuitInstruction(SetStatevector(state.ravel() / norm), circuit.qubits))
        for label, leg in enumerate(legs):
            for index in leg:
                if numbers[index] < 0:
                    circuit._append(
                        gate(_CX, (system[controls[index]], system[targets[index]]), ())
                    )
                else:
                    circuit._append(gate(_U, (system[targets[index]],), values[numbers[index]]))
            save = SaveStatevector(circuit.num_qubits, str(label))
            circuit._append(CircuitInstruction(save, circuit.qubits))
        job = self._simulator.run(circuit, shots=1, method="statevector")
        saved: Any = succeeded(job.result()).results[0].data
        states = np.array([getattr(saved, str(label)).data for label in range(len(legs))], complex)
        return np.multiply(states, norm, out=states).reshape(-1, *state.shape)

    def _add_derivatives(
        self,
        gradient: np.ndarray,
        angles: np.ndarray,
        snapshots: np.ndarray,
        rounds: list[list[int]],
    ) -> None:
        gates = np.fromiter(itertools.chain(*rounds), int)
        places = np.repeat(range(len(rounds)), list(map(len, rounds)))
        for qubit in np.unique(self._circuit.targets[gates]):
            is_own = self._circuit.targets[gates] == qubit
            own = snapshots if is_own.sum() == len(snapshots) else snapshots[places[is_own]]
            split = own.reshape(len(own), -1, 2, 2**qubit, 2, self._width)
            outputs, cotangents = split[:, :, None, :, :, 0], split[:, :, :, None, :, 1]
            overlaps = np.vecdot(cotangents, outputs).sum(axis=(1, 4))
            numbers = self._numbers[gates[is_own]]
            gradient[numbers] = np.einsum(
                "gkab,gab->gk", _generators(angles[numbers]), overlaps
            ).real


class AerSweep:
    def __init__(self, engine: AerEngine, parameters: np.ndarray) -> None:
        self._engine, self._parameters = engine, parameters
        values = engine._circuit.angles.values(parameters)
        self._angles = values[:-1].reshape(-1, 3)
        self._padded = engine.forward(self._angles) * np.exp(1j * values[-1])
        self.output = self._padded[:, : engine._columns.shape[1]]

    def vjp(self, cotangent: np.ndarray) -> np.ndarray:
        gradient = self._engine.backward(self._angles, self._padded, cotangent)
        by_phase = np.vdot(cotangent, 1j * self.output).real
        return self._engine._circuit.angles.pull_back(
            self._parameters, np.append(gradient, by_phase)
        )


def _rounds(circuit: LoweredCircuit, varies: np.ndarray) -> list[tuple[list[int], list[int]]]:
    """Order the gates in rounds: fixed ones, and then at most one that varies on each qubit.

    The last round has none that vary.
    """
    levels = [0] * circuit.num_qubits
    rounds: list[tuple[list[int], list[int]]] = [([], [])]
    gates = zip(circuit.controls.tolist(), circuit.targets.tolist(), varies.tolist(), strict=True)
    for index, (control, target, is_varied) in enumerate(gates):
        if control != NO_CONTROL:
            levels[control] = levels[target] = max(levels[control], levels[target])
        rounds[levels[target]][is_varied].append(index)
        levels[target] += is_varied
        if levels[target] == len(rounds):
            rounds.append(([], []))
    return rounds


def _generators(angles: np.ndarray) -> np.ndarray:
    """Return each `u` gate's derivatives in its three angles, times its inverse."""
    theta, phi, _ = angles.T
    phase, generators = np.exp(1j * phi), np.zeros((len(angles), 3, 2, 2), complex)
    generators[:, 0, 0, 1], generators[:, 0, 1, 0] = -phase.conj() / 2, phase / 2
    generators[:, 1, 1, 1] = 1j
    turned = np.stack([-np.sin(theta / 2), phase * np.cos(theta / 2)], axis=1)
    generators[:, 2] = 1j * turned[:, :, None] * turned[:, None].conj()
    return generators
