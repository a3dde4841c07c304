"""Pairs of an input and the output that is wanted for it, and the cost of a channel on them."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from qnfl_qiskit.data.densities import (
    as_matrices,
    as_vectors_if_pure,
    blocks,
    read_any_states,
    reference_states,
    square_roots,
)
from qnfl_qiskit.data.precision import printed_precision
from qnfl_qiskit.data.states import mention_normalising
from qnfl_qiskit.data.training_set import TrainingSet
from qnfl_qiskit.dqnn.layers import Averaged, Moments, Residuals
from qnfl_qiskit.support.display import counted
from qnfl_qiskit.support.errors import InputError
from qnfl_qiskit.support.limits import require_memory
from qnfl_qiskit.support.linalg import adjoint
from qnfl_qiskit.widths import MAX_WIDTH

Forward = Callable[[np.ndarray], np.ndarray]
"""A channel, as what it makes of rows of operators."""

_CHUNK_NUMBERS = 2**18


class _Sides(NamedTuple):
    inputs: np.ndarray
    outputs: np.ndarray


class Pairs(_Sides):
    """Checked pairs, with vectors or density matrices on each side.

    A pair's cost is the fidelity where `outputs` holds vectors. Where it holds density matrices, it
    is 1 - Tr(rho - sigma)^2 / 2, which is the same whenever both states are pure.
    """

    reference_qubits = 0
    """The last qubits of every state, which the network leaves alone."""

    def beside(self, reference_qubits: int) -> "Pairs":
        pairs = Pairs(*self)
        pairs.reference_qubits = reference_qubits
        return pairs

    @property
    def size(self) -> int:
        return len(self.outputs)

    @property
    def qubits(self) -> tuple[int, int]:
        """Those of the network's input and of its output."""
        first, last = (side.shape[1].bit_length() - 1 - self.reference_qubits for side in self)
        return first, last

    @property
    def has_mixed_outputs(self) -> bool:
        return self.outputs.ndim == 3

    def moments(self) -> Averaged:
        """Average the pairs once. The result has at most 4^qubits rows, however many they are."""
        return self.residuals() if self.has_mixed_outputs else self.overlaps()

    def overlaps(self) -> Moments:
        """For the mean of Tr(rho sigma), the fidelity if sigma is pure or an estimate of such."""
        sizes = [4**qubits for qubits in self.qubits]
        if self.size * 4**self.reference_qubits <= min(sizes):
            inputs, outputs = self._rows(slice(None))
            return Moments(inputs, outputs / self.size)
        require_memory(48 * sizes[0] * sizes[1], "Averaging the pairs", "Use fewer pairs.")
        mean = np.zeros(sizes, complex)
        for inputs, outputs in self._chunks():
            mean += adjoint(inputs) @ outputs
        mean /= self.size
        if sizes[0] <= sizes[1]:
            return Moments(np.eye(sizes[0], dtype=complex), mean)
        return Moments(adjoint(mean), np.eye(sizes[1], dtype=complex))

    def residuals(self) -> Residuals:
        """This is linear least squares in the channel, which a QR decomposition shortens."""
        sizes = [4**qubits for qubits in self.qubits]
        rows = min(self.size * 4**self.reference_qubits, 3 * sum(sizes))
        require_memory(48 * rows * sum(sizes), "Averaging the pairs", "Use fewer pairs.")
        kept, lost = np.empty((0, sum(sizes)), complex), 0.0
        for chunk in self._chunks(least_rows=sizes[0]):
            kept = np.vstack([kept, np.hstack(chunk) / np.sqrt(self.size)])
            if len(kept) > sizes[0]:
                kept, beyond = np.split(np.linalg.qr(kept, mode="r"), [sizes[0]])
                lost += float(np.vdot(beyond, beyond).real)
        inputs, outputs = map(np.ascontiguousarray, np.hsplit(kept, [sizes[0]]))
        return Residuals(inputs, outputs, 1 - lost / 2)

    def costs(self, channel: Forward) -> np.ndarray:
        """Return each pair's cost."""
        parts = []
        for inputs, outputs in self._chunks():
            if self.has_mixed_outputs:
                missing = outputs - channel(inputs)
                parts.append(4.0**-self.reference_qubits - np.vecdot(missing, missing) / 2)
            else:
                parts.append(np.vecdot(outputs, channel(inputs)))
        return np.concatenate(parts).real.reshape(self.size, -1).sum(axis=1)

    def fidelities(self, channel: Forward) -> np.ndarray:
        """Return each pair's fidelity, which for mixed outputs is Uhlmann's."""
        if not self.has_mixed_outputs:
            return self.costs(channel)
        references, d = 2**self.reference_qubits, 2 ** self.qubits[1]
        made = np.concatenate([channel(inputs) for inputs, _ in self._chunks()])
        made = made.reshape(-1, references, references, d, d).swapaxes(2, 3)
        crossed = adjoint(square_roots(self.outputs)) @ square_roots(
            made.reshape(self.outputs.shape)
        )
        return np.linalg.svdvals(crossed).sum(axis=1) ** 2

    def best_constant(self) -> np.ndarray:
        """Return the density matrix that has the highest cost as the output for every input."""
        d = 2 ** self.qubits[1]
        kept = reference_states(self.inputs, 2 ** self.qubits[0]).conj()
        if self.has_mixed_outputs:
            mean = np.einsum("zrs,zrsab->ab", kept, blocks(self.outputs, d))
            weights, vectors = np.linalg.eigh(mean / np.vdot(kept, kept).real)
            # The nearest density matrix has these eigenvalues, shifted alike and cut off at 0.
            shifts = (weights[::-1].cumsum() - 1) / np.arange(1, d + 1)
            weights = (weights - shifts.max()).clip(0)
        else:
            wanted = self.outputs.reshape(self.size, -1, d)
            mean = wanted.reshape(-1, d).T @ (kept @ wanted.conj()).reshape(-1, d) / self.size
            weights, vectors = np.linalg.eigh(mean)
            # Among equally good states, their even mixture favours no pair.
            weights = (is_best := weights > weights[-1] - 1e-9) / is_best.sum()
        return (vectors * weights) @ adjoint(vectors)

    def _rows(self, which: slice) -> tuple[np.ndarray, np.ndarray]:
        """A channel acts on each block <r|rho|r'> of the reference by itself, so each is a row."""
        inputs, outputs = (
            blocks(side[which], 2**qubits).reshape(-1, 4**qubits)
            for side, qubits in zip(self, self.qubits, strict=True)
        )
        return inputs, outputs

    def _chunks(self, least_rows: int = 1) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        rows = max(least_rows, _CHUNK_NUMBERS // 4 ** max(self.qubits))
        step = max(1, rows // 4**self.reference_qubits)
        return (self._rows(slice(start, start + step)) for start in range(0, self.size, step))


def constant_channel(state: np.ndarray) -> Forward:
    def forward(rows: np.ndarray) -> np.ndarray:
        traces = rows[:, :: round(rows.shape[1] ** 0.5) + 1].sum(axis=1)
        return traces[:, None] * state.ravel()

    return forward


def as_pairs(inputs: Any, outputs: Any, widths: Sequence[int] | None = None) -> Pairs:
    return read_pairs(inputs, outputs, widths)[0]


def read_pairs(
    inputs: Any,
    outputs: Any,
    widths: Sequence[int] | None,
    prefix: str = "",
    reference_qubits: int = 0,
) -> tuple[Pairs, float]:
    """Check two lists of states, `Pairs` or a training set; also return what rounding may cost.

    Messages start with `prefix`.
    """
    if isinstance(inputs, TrainingSet):
        if outputs is not None:
            raise InputError(
                "A training set holds its own outputs. Give what follows it by name, as widths=."
            )
        pairs, floor = Pairs(*inputs.states()).beside(inputs.reference_qubits), inputs.loss_floor
    else:
        if isinstance(inputs, Pairs) and outputs is None:
            (inputs, outputs), reference_qubits = inputs, inputs.reference_qubits
        given, input_floor = _read(inputs, f"{prefix}inputs")
        wanted, output_floor = _read(outputs, f"{prefix}outputs", len(given), as_vectors=True)
        if len(given) != len(wanted):
            raise InputError(
                f"{prefix}inputs has {len(given):,} states and outputs has {len(wanted):,}. "
                "Give one output for each input."
            )
        pairs, floor = Pairs(given, wanted).beside(reference_qubits), input_floor + output_floor
    ends = (None, None) if widths is None else (widths[0], widths[-1])
    for name, qubits, end in zip(Pairs._fields, pairs.qubits, ends, strict=True):
        _check_qubits(qubits, f"{prefix}{name}", end)
    largest = max(side.shape[1] for side in pairs)
    require_memory(64 * largest**2, "A pair with its reference", "Use a smaller reference.")
    # What rounding leaves of a distance between mixed states is found by training, as the ceiling.
    return pairs, 0.0 if pairs.has_mixed_outputs else floor


def as_states(states: Any, name: str, qubits: int | None = None) -> np.ndarray:
    """Return a vector for each state or, if any is a density matrix, a matrix for each."""
    checked = _read(states, name)[0]
    _check_qubits(checked.shape[1].bit_length() - 1, name, qubits)
    return checked


def operator_rows(states: np.ndarray) -> np.ndarray:
    """Return each state's density matrix as one row."""
    return as_matrices(states).reshape(len(states), -1)


def _read(
    states: Any, name: str, count: int | None = None, as_vectors: bool = False
) -> tuple[np.ndarray, float]:
    given = read_any_states(states, name, count)
    given = as_vectors_if_pure(given) if as_vectors else given
    mention_normalising(given)
    rounding = given.rows.shape[1] * (printed_precision(given) or 0) ** 2 / 2
    return given.normalised(), given.loss_floor + rounding


def _check_qubits(qubits: int, name: str, wanted: int | None) -> None:
    if not 1 <= qubits <= MAX_WIDTH:
        raise InputError(f"{name} has {qubits} qubits, and the limit for a layer is {MAX_WIDTH}.")
    if wanted is not None and qubits != wanted:
        raise InputError(
            f"{name} has {counted(qubits, 'qubit')}, and needs {wanted} here. "
            "Change the widths or the states."
        )
