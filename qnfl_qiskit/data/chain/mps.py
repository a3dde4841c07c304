"""Matrix product states, and gates applied to them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

MAX_BOND = 128

_STEP_CUTOFF = 1e-13  # the weight that one gate may drop at one bond
_FINAL_CUTOFF = 1e-11
_MOST_DROPPED = 1e-9  # by one gate, once a bond has reached MAX_BOND
_NOISE = 1e-30
_LOOK_AHEAD_BOND = 12
_STRETCH = 16  # the fewest qubits whose middle bond can pass MAX_BOND


class Gate(NamedTuple):
    """A matrix on neighbouring qubits, of which `first` is the highest bit."""

    first: int
    matrix: np.ndarray

    @property
    def end(self) -> int:
        return self.first + len(self.matrix).bit_length() - 1


class TooEntangled(Exception):
    def __init__(self, share_done: float, qubit: int) -> None:
        self.share_done, self.qubit = share_done, qubit


@dataclass(frozen=True, eq=False, repr=False)
class MatrixProductState:
    """A state of qubits on a line.

    Attributes:
        tensors: For each qubit from 0 on, an array `[left bond, qubit's value, right bond]`. They
            are right-canonical, and each bond is in its Schmidt basis, the largest weight first.
    """

    tensors: tuple[np.ndarray, ...]

    @classmethod
    def product(cls, factors: np.ndarray) -> "MatrixProductState":
        return cls(tuple(np.array(factors, complex).reshape(-1, 1, 2, 1)))

    @property
    def num_qubits(self) -> int:
        return len(self.tensors)

    @property
    def bond_dimension(self) -> int:
        return max(len(tensor) for tensor in self.tensors)

    @cached_property
    def weights(self) -> tuple[np.ndarray, ...]:
        """The squared Schmidt amplitudes to the left of each qubit, and at the far end."""
        weights = [np.ones(1)]
        for tensor in self.tensors:
            weights.append(weights[-1] @ (np.abs(tensor) ** 2).sum(axis=1))
        return tuple(weights)

    def inner(self, other: "MatrixProductState") -> complex:
        """Return <self|other>."""
        return _inner(self.tensors, other.tensors)

    def expectation(self, operators: np.ndarray) -> complex:
        """Return that of a product of 2 x 2 matrices, one for each qubit."""
        return _inner(self.tensors, map(np.matmul, operators, self.tensors))

    def truncated(self, error: float, multiple: int = 1) -> "MatrixProductState":
        """Return a state within the infidelity `error`, cut to bonds that `multiple` divides.

        It is normalised, but no longer quite canonical.
        """
        cutoff = error / (2 * self.num_qubits)
        counts = [kept_count(weights, cutoff) for weights in self.weights]
        bonds = [count + -count % multiple for count in counts]
        cut = [tensor[: bonds[q], :, : bonds[q + 1]] for q, tensor in enumerate(self.tensors)]
        return MatrixProductState((cut[0] / abs(_inner(cut, cut)) ** 0.5, *cut[1:]))

    def __repr__(self) -> str:
        return f"MatrixProductState({self.num_qubits} qubits, bond dimension {self.bond_dimension})"


def canonical(
    tensors: Sequence[np.ndarray], cutoff: float = _NOISE
) -> tuple[MatrixProductState, float, float]:
    """Return the normalised state, the tensors' norm, and the weight that was dropped.

    Each bond drops up to `cutoff`. Tensors that are canonical already keep every bit.
    """
    if cutoff == _NOISE and _is_canonical(state := MatrixProductState(tuple(tensors))):
        return state, 1.0, 0.0
    isometries, rest = [], np.ones((1, 1))
    for tensor in tensors:
        isometry, rest = np.linalg.qr(np.tensordot(rest, tensor, 1).reshape(2 * len(rest), -1))
        isometries.append(isometry)
    norm, rest, dropped, made = float(abs(rest.item())), np.ones((1, 1)), 0.0, []
    for isometry in reversed(isometries):
        rows = (isometry @ rest).reshape(len(isometry) // 2, -1)
        left, amplitudes, right = np.linalg.svd(rows, full_matrices=False)
        kept = kept_count(amplitudes**2, cutoff)
        dropped += float(np.sum(amplitudes[kept:] ** 2))
        rest = left[:, :kept] * amplitudes[:kept] / np.linalg.norm(amplitudes[:kept])
        made.append(right[:kept].reshape(kept, 2, -1))
    return MatrixProductState(tuple(reversed(made))), norm, dropped


def kept_count(weights: np.ndarray, cutoff: float) -> int:
    """How many of these falling weights must stay, so that the rest add up to `cutoff` at most."""
    return max(1, len(weights) - int(np.searchsorted(weights[::-1].cumsum(), cutoff, "right")))


def evolved(
    state: MatrixProductState, gates: Sequence[Gate], looks_ahead: bool = False
) -> tuple[MatrixProductState, float]:
    """Apply the gates, and return the state with an estimate of its infidelity.

    What one bond loses at different times can add up in amplitude, and is counted so.
    With `looks_ahead`, most states that will be too entangled are refused long before they are.
    """
    tensors, weights = list(state.tensors), list(state.weights)
    lost = np.zeros(len(weights))
    for done, gate in enumerate(gates):
        (first, matrix), end = gate, gate.end
        block = tensors[first]
        for tensor in tensors[first + 1 : end]:
            block = block.reshape(-1, len(tensor)) @ tensor.reshape(len(tensor), -1)
        left = len(weights[first])
        block = matrix @ block.reshape(left, len(matrix), -1)
        scale, right = np.sqrt(weights[first])[:, None], block.shape[2]
        for qubit in range(end - 1, first, -1):
            # Hastings' update (J. Math. Phys. 50, 095207), which divides by no Schmidt amplitude.
            rows = (scale * block.reshape(left, -1)).reshape(-1, 2 * right)
            spectrum, basis = np.linalg.eigh(rows.conj().T @ rows)
            spectrum = np.maximum(spectrum[::-1], 0)
            kept = min(kept_count(spectrum, _STEP_CUTOFF), MAX_BOND)
            if (dropped := spectrum[kept:].sum()) > _MOST_DROPPED:
                raise TooEntangled(done / len(gates), qubit)
            if looks_ahead and kept > _LOOK_AHEAD_BOND:
                looks_ahead = False
                _try_stretch(state, gates, qubit)
            lost[qubit] += dropped**0.5
            basis = np.ascontiguousarray(basis[:, : -kept - 1 : -1])
            tensors[qubit] = basis.conj().T.reshape(kept, 2, right)
            block, right = block.reshape(-1, 2 * right) @ basis, kept
            weights[qubit] = spectrum[:kept]
        tensors[first] = block.reshape(left, 2, right)
    final, _, dropped = canonical(tensors, _FINAL_CUTOFF)
    return final, float(lost @ lost) + dropped


def _try_stretch(state: MatrixProductState, gates: Sequence[Gate], middle: int) -> None:
    """Run the gates near one bond alone. That has few large bonds, and so is quick."""
    if state.num_qubits < 1.5 * _STRETCH:
        return
    low = min(max(0, middle - _STRETCH // 2), state.num_qubits - _STRETCH)
    first, *between, last = state.tensors[low : low + _STRETCH]
    inside = [g for g in gates if low <= g.first and g.end <= low + _STRETCH]
    try:
        start = canonical([first[:1], *between, last[:, :, :1]])[0]
        evolved(start, [Gate(gate.first - low, gate.matrix) for gate in inside])
    except TooEntangled as stop:
        raise TooEntangled(stop.share_done, low + stop.qubit) from None


def _inner(bra: Iterable[np.ndarray], ket: Iterable[np.ndarray]) -> complex:
    left = np.ones((1, 1))
    for upper, lower in zip(bra, ket, strict=True):
        half = (left @ lower.reshape(len(lower), -1)).reshape(2 * len(upper), -1)
        left = upper.reshape(len(half), -1).conj().T @ half
    return complex(left.item())


def _is_canonical(state: MatrixProductState) -> bool:
    for tensor, left, right in zip(state.tensors, state.weights, state.weights[1:], strict=False):
        rows, columns = tensor.reshape(len(left), -1), tensor.reshape(-1, len(right))
        gram = columns.conj().T @ (np.repeat(left, 2)[:, None] * columns)
        if not (
            np.abs(rows @ rows.conj().T - np.eye(len(rows))).max() < 1e-13
            and np.abs(gram - np.diag(right)).max() < 1e-9
            and np.all(np.diff(right) < 1e-9)
        ):
            return False
    return True
