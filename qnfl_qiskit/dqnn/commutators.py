"""The cost's derivatives as commutators, and the uncertainty relations that they obey.

Let r be the state of all the network's qubits just before a perceptron, and G the generator of one
of its angles. Take the wanted output with basis state k on the discarded qubits, and carry it back
to the same place as Psi_k. The pair's derivative is then the sum of t_k = <Psi_k| i[G, r] |Psi_k>.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from qnfl_qiskit.data.densities import square_roots
from qnfl_qiskit.dqnn.composite import composite_generators
from qnfl_qiskit.dqnn.network import Network
from qnfl_qiskit.dqnn.pairs import Pairs, as_pairs, as_states, operator_rows
from qnfl_qiskit.support.display import Summary, format_number
from qnfl_qiskit.support.errors import InputError
from qnfl_qiskit.support.linalg import adjoint
from qnfl_qiskit.unitaries import as_complex_array
from qnfl_qiskit.widths import format_widths

MAX_QUBITS = 10
MAX_PERCEPTRON_INPUTS = 4

_RELATIVE_GAP = 1e-9


@dataclass(frozen=True, repr=False, eq=False)
class Uncertainty(Summary):
    """Means over the pairs. Each attribute has an entry per angle, like `Network.parameters`.

    Attributes:
        derivatives: The cost's derivative, the sum of t_k over k.
        derivative_ceilings: 2 sd(G) sqrt(C (1 - C)) in the state r, for a pair's cost C. No
            derivative exceeds it, so all vanish as the cost tends to 1.
        commutator_norms: The Frobenius norm of [G, r] over sqrt 2; for pure inputs, its spectral
            norm.
        robertson_products: sd(G) sd(r) in the state Psi_k, averaged over k.
        robertson_bounds: |t_k| / 2, averaged over k, which the product cannot fall below.
    """

    derivatives: list[np.ndarray]
    derivative_ceilings: list[np.ndarray]
    commutator_norms: list[np.ndarray]
    robertson_products: list[np.ndarray]
    robertson_bounds: list[np.ndarray]

    def as_dict(self) -> dict[str, Any]:
        """Return the largest derivative and ceiling, and medians of the rest."""
        return {
            "largest_derivative": float(np.abs(_live(self.derivatives)).max()),
            "largest_ceiling": float(_live(self.derivative_ceilings).max()),
            "commutator_norm": float(np.median(_live(self.commutator_norms))),
            "robertson_product": float(np.median(_live(self.robertson_products))),
            "robertson_bound": float(np.median(_live(self.robertson_bounds))),
        }

    def _title(self) -> str:
        return f"Uncertainty relations of {len(_live(self.derivatives)):,} angles"

    def _rows(self) -> list[tuple[str, str]]:
        return uncertainty_rows(self.as_dict())


class EntropicRelation(NamedTuple):
    """Both sides of H(A) + H(B) >= -log max |<a|b>|^2, with logarithms to the base d."""

    entropies: float
    bound: float


def uncertainty(network: Network, inputs: Any, outputs: Any) -> Uncertainty:
    """Return each derivative as a commutator, with both sides of Robertson's relation.

    This needs the state of all qubits at once, so the network may have 10 of them in all.
    """
    return diagnose(network, as_pairs(inputs, outputs, network.widths))


def diagnose(network: Network, pairs: Pairs) -> Uncertainty:
    check_diagnosable(network.widths, pairs)
    perceptrons = list(_perceptrons(network))
    totals = [np.zeros((5, *perceptron.unitary.shape)) for perceptron in perceptrons]
    for state, wanted in zip(*pairs, strict=True):
        root = square_roots(state[None])[0].T
        states = [np.pad(root, ((0, 0), (0, 2 ** sum(network.widths) - root.shape[1])))]
        for perceptron in perceptrons[:-1]:
            states.append(perceptron.apply(perceptron.unitary, states[-1]))
        probes = np.kron(wanted, np.eye(2 ** sum(network.widths[:-1])))
        for perceptron, total in zip(perceptrons[::-1], totals[::-1], strict=True):
            probes = perceptron.apply(adjoint(perceptron.unitary), probes)
            total += _relations(perceptron, states.pop(), probes).reshape(total.shape)
    return Uncertainty(*([total[i] / pairs.size for total in totals] for i in range(5)))


def check_diagnosable(widths: Sequence[int], pairs: Pairs) -> None:
    if pairs.has_mixed_outputs or pairs.reference_qubits:
        raise InputError(
            "uncertainty: these relations are those of the fidelity with pure outputs, without a "
            "reference. Give such pairs, or leave it out."
        )
    if sum(widths) > MAX_QUBITS or max(widths[:-1]) > MAX_PERCEPTRON_INPUTS:
        raise InputError(
            f"uncertainty: the limits are {MAX_QUBITS} qubits in all and {MAX_PERCEPTRON_INPUTS} "
            f"inputs a perceptron, and {format_widths(widths)} has more. Use a smaller network."
        )


def uncertainty_rows(figures: dict[str, float]) -> list[tuple[str, str]]:
    shown = {name: format_number(value) for name, value in figures.items()}
    return [
        ("largest derivative", "{largest_derivative} (ceiling {largest_ceiling})".format(**shown)),
        ("norm of [G, r]", "{commutator_norm} (median)".format(**shown)),
        ("Robertson's relation", "{robertson_product} >= {robertson_bound}".format(**shown)),
    ]


def entropic_relation(first: Any, second: Any, state: Any) -> EntropicRelation:
    """Return both sides of the entropic uncertainty relation of two observables in a state.

    Each observable is a Hermitian matrix with distinct eigenvalues. The network's G and r are
    degenerate, so the relation does not apply to them.
    """
    (row,) = operator_rows(as_states([state], "state"))
    d = round(len(row) ** 0.5)
    bases = [_eigenbasis(first, "first", d), _eigenbasis(second, "second", d)]
    probabilities = np.concatenate([np.vecdot(v.T, (row.reshape(d, d) @ v).T).real for v in bases])
    probabilities = probabilities[probabilities > 0]
    closest = np.abs(adjoint(bases[0]) @ bases[1]).max()
    return EntropicRelation(
        float(-probabilities @ np.log(probabilities) / np.log(d)),
        float(-2 * np.log(closest) / np.log(d)),
    )


class _Perceptron:
    """A perceptron among all the network's qubits. States are rows of amplitudes."""

    def __init__(self, parameters: np.ndarray, unitary: np.ndarray, first: int, own: int) -> None:
        d = len(unitary)
        generators = composite_generators(parameters).reshape(-1, d, d)
        self.unitary = unitary
        self.generators = generators.reshape(d * d, -1).T
        self.squares = (generators @ generators).reshape(d * d, -1).T
        self._axes = (2, 2**own, d // 2, 2**first)  # own qubit, earlier ones, inputs, discarded

    def apply(self, matrix: np.ndarray, states: np.ndarray) -> np.ndarray:
        own, earlier, inputs, discarded = self._axes
        moved = self._gathered(states) @ matrix.T
        moved = moved.reshape(len(states), -1, earlier, discarded, inputs, own)
        return moved.transpose(0, 1, 5, 2, 4, 3).reshape(states.shape)

    def reduced(self, bras: np.ndarray, kets: np.ndarray) -> np.ndarray:
        """Return rows that give each <bra|G|ket> when multiplied by `generators`."""
        return (adjoint(self._gathered(bras)) @ self._gathered(kets)).reshape(len(bras), -1)

    def _gathered(self, states: np.ndarray) -> np.ndarray:
        moved = states.reshape(len(states), -1, *self._axes).transpose(0, 1, 3, 5, 4, 2)
        return moved.reshape(len(states), -1, len(self.unitary))


def _perceptrons(network: Network) -> Iterator[_Perceptron]:
    firsts = accumulate(network.widths, initial=0)
    places = [
        (first, own)
        for first, width in zip(firsts, network.widths[1:], strict=False)
        for own in range(width)
    ]
    for L, unitary, place in zip(network.parameters, network.unitaries, places, strict=True):
        yield _Perceptron(L, unitary, *place)


def _relations(perceptron: _Perceptron, roots: np.ndarray, probes: np.ndarray) -> np.ndarray:
    """Return the fields of `Uncertainty` for one pair; r is the sum of the roots' projectors."""
    generators, squares = perceptron.generators, perceptron.squares
    pushed = (probes @ adjoint(roots)) @ roots  # r Psi_k
    probabilities = np.vecdot(probes, pushed).real
    terms = -2 * (perceptron.reduced(probes, pushed) @ generators).imag
    in_probes = perceptron.reduced(probes, probes)
    spreads = _deviation(in_probes @ generators, in_probes @ squares)
    products = spreads * _deviation(probabilities, np.vecdot(pushed, pushed))[:, None]

    in_roots = perceptron.reduced(roots, roots)
    in_state, cost = in_roots.sum(axis=0), probabilities.sum()
    ceilings = 2 * _deviation(in_state @ generators, in_state @ squares) * _deviation(cost, cost)
    crossed = np.concatenate([perceptron.reduced(roots, root[None]) for root in roots])
    squared_norms = (np.vecdot(roots, roots) @ in_roots @ squares).real
    squared_norms -= np.sum(np.abs(crossed @ generators) ** 2, axis=0)
    norms, bounds = np.sqrt(squared_norms.clip(0)), np.abs(terms).mean(axis=0) / 2
    return np.array([terms.sum(axis=0), ceilings, norms, products.mean(axis=0), bounds])


def _deviation(mean: np.ndarray, mean_square: np.ndarray) -> np.ndarray:
    return np.sqrt(np.maximum(mean_square.real - mean.real**2, 0))


def _live(matrices: list[np.ndarray]) -> np.ndarray:
    """Leave out L[k, k] for odd k: the phase of a level that the fresh qubit's |0> never fills."""
    return np.concatenate([np.delete(L, np.arange(1, len(L), 2) * (len(L) + 1)) for L in matrices])


def _eigenbasis(observable: Any, name: str, d: int) -> np.ndarray:
    dense = observable.to_matrix() if hasattr(observable, "to_matrix") else observable
    matrix = as_complex_array(dense, name)
    if matrix.shape != (d, d):
        raise InputError(f"{name} must be {d} x {d}, as the state is, not of shape {matrix.shape}.")
    gap = _RELATIVE_GAP * np.abs(matrix).max()
    if np.abs(matrix - adjoint(matrix)).max() > gap:
        raise InputError(f"{name} is not Hermitian, so it is no observable.")
    values, basis = np.linalg.eigh(matrix)
    if np.diff(values).min() <= gap:
        raise InputError(
            f"{name} has a repeated eigenvalue, and the entropic relation needs distinct ones. "
            "Give an observable that tells all states of its basis apart."
        )
    return basis
