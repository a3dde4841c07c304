"""exp(-iH) on a line as gates on neighbouring qubits, to a stated error.

Qiskit's matrix of a `PauliEvolutionGate` is the exact evolution, whatever its synthesis. So that is
what a target means at any width.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from qnfl_qiskit.data.chain.mps import Gate
from qnfl_qiskit.data.haar import product_states
from qnfl_qiskit.support.errors import InputError

SPLITTING_ERROR = 1e-8
MAX_GATES = 5_000_000

# The sixth-order splitting S10 of Blanes and Moan, J. Comput. Appl. Math. 142, 313 (2002).
_A = [0.0502627644003922, 0.413514300428344, 0.0450798897943977, -0.188054853819569]
_A += [0.541960678450780]
_B = [0.148816447901042, -0.132385865767784, 0.067307604692185, 0.432666402578175]
_B += [0.5 - sum(_B)]
_HALF = [share for pair in zip(_A, _B, strict=True) for share in pair]
_STEP = [*_HALF, 1 - 2 * sum(_A), *reversed(_HALF)]
_ORDER = 6
_PROBE_QUBITS = 10
_PROBE_STEPS = 4


class _Window(NamedTuple):
    """The terms on some neighbouring qubits, diagonalised."""

    first: int
    energies: np.ndarray
    basis: np.ndarray

    @property
    def end(self) -> int:
        return self.first + len(self.basis).bit_length() - 1

    def gate(self, time: float) -> Gate:
        phases = np.exp(-1j * time * self.energies)
        return Gate(self.first, (self.basis * phases) @ self.basis.conj().T)


def exponential(term: Gate) -> Gate:
    return _Window(term.first, *np.linalg.eigh(term.matrix)).gate(1.0)


def split_evolution(terms: Sequence[Gate], name: str) -> tuple[list[Gate], float]:
    """Return gates for the evolution by these Hermitian terms, and the infidelity they leave."""
    windows = _windows(terms)
    steps = max(1, math.ceil(max(np.ptp(window.energies) for window in windows) / 3))
    while (count := steps * len(windows) * len(_STEP) // 2) <= MAX_GATES:
        if (error := _error(windows, steps)) <= SPLITTING_ERROR:
            return _gates(windows, steps, 1 / steps), error
        steps = max(steps + 1, round(steps * (error / SPLITTING_ERROR) ** (1 / (2 * _ORDER))))
    raise InputError(
        f"{name} holds an evolution that takes {count:.1e} gates to simulate, and the limit is "
        f"{MAX_GATES:,}. Learn a shorter time, and repeat the learned circuit."
    )


def _windows(terms: Sequence[Gate]) -> list[_Window]:
    """Windows overlap by half, so that every second one commutes and each term fits one."""
    spans = [(term.first, term.end) for term in terms]
    low, high = min(first for first, _ in spans), max(end for _, end in spans)
    reach = max(1, *(end - first - 1 for first, end in spans))
    starts = range(low, max(low + 1, high - reach), reach)
    sums = [np.zeros((2 ** min(2 * reach, high - start),) * 2, complex) for start in starts]
    for (first, end), term in zip(spans, terms, strict=True):
        near = range(max(0, (first - low) // reach - 1), min(len(sums), (first - low) // reach + 1))
        homes = [home for home in near if end <= starts[home] + 2 * reach]
        for home in homes:
            before = np.kron(np.eye(2 ** (first - starts[home])), term.matrix)
            sums[home] += np.kron(before, np.eye(len(sums[home]) // len(before))) / len(homes)
    return [_Window(start, *np.linalg.eigh(h)) for start, h in zip(starts, sums, strict=True)]


def _gates(windows: Sequence[_Window], steps: int, length: float) -> list[Gate]:
    shares = _STEP[:1] + [*_STEP[1:-1], 2 * _STEP[-1]] * steps
    shares[-1] = _STEP[-1]
    kinds = [(layer % 2, share) for layer, share in enumerate(shares)]
    layers = {
        (parity, share): [window.gate(share * length) for window in windows[parity::2]]
        for parity, share in set(kinds)
    }
    return [gate for kind in kinds for gate in layers[kind]]


def _error(windows: Sequence[_Window], steps: int) -> float:
    """Errors are local, so those of short stretches add up. Equal stretches are probed once."""
    size = max(2, _PROBE_QUBITS // ((windows[0].end - windows[0].first + 1) // 2) - 1)
    stretches = [windows[at : at + size] for at in range(0, len(windows) - 1, size - 1)]
    keys = [b"".join(w.energies.tobytes() + w.basis.tobytes() for w in each) for each in stretches]
    distinct = dict(zip(keys, stretches, strict=True))
    errors = {key: _stretch_error(stretch, steps) for key, stretch in distinct.items()}
    return sum(errors[key] for key in keys)


def _stretch_error(windows: Sequence[_Window], steps: int) -> float:
    """Compare the first steps with twice as many. An infidelity grows at most as time squared."""
    low, probed, ends = windows[0].first, min(steps, _PROBE_STEPS), []
    start = product_states(2, windows[-1].end - low, np.random.default_rng(0))
    for parts in (1, 2):
        states = start
        for first, matrix in _gates(windows, parts * probed, 1 / (parts * steps)):
            states = matrix @ states.reshape(len(start) << (first - low), len(matrix), -1)
        ends.append(states.reshape(start.shape))
    across = ends[0] - np.vecdot(ends[1], ends[0])[:, None] * ends[1]
    return float(np.mean(np.vecdot(across, across).real)) * (steps / probed) ** 2
