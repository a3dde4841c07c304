"""What the inputs span: ranks, clusters, the known subspace and its conditioning."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from qnfl_qiskit.data.geometry.links import Forest, spanning_forest
from qnfl_qiskit.data.geometry.supports import Supports, count_above, find_supports
from qnfl_qiskit.data.precision import rank_thresholds

# Up to here a Gram matrix keeps half the digits of its smallest eigenvalue.
_GRAM_CONDITION = 1e8


class Span(NamedTuple):
    """The subspace of one cluster, whose vectors are `supports.vectors[rows]`.

    `mixing` times those vectors is a positive matrix times `basis`. Applied to the outputs, it
    therefore gives the images of the basis with no division by small singular values.
    """

    rows: np.ndarray | slice
    basis: np.ndarray
    weights: np.ndarray
    mixing: np.ndarray


@dataclass(frozen=True, eq=False)
class Geometry:
    """The structure of a training set's inputs. The outputs play no part in it.

    Attributes:
        ranks: Each input's Schmidt rank.
        cluster_dimensions: The dimension that each cluster of overlapping samples spans.
        basis: d x k orthonormal columns for the known subspace, cluster after cluster.
        condition_number: Largest over smallest eigenvalue of the mean reduced state, on it.
        weakest_link: The weakest link that a cluster depends on, or None if there are no links.
    """

    ranks: tuple[int, ...]
    cluster_dimensions: tuple[int, ...]
    basis: np.ndarray
    condition_number: float
    weakest_link: float | None
    supports: Supports
    forest: Forest
    spans: list[Span]

    @property
    def known_dimension(self) -> int:
        return self.basis.shape[1]

    @property
    def multiplicities(self) -> tuple[int, ...]:
        """How often each cluster repeats one pattern. Only mixed inputs give more than 1."""
        return (1,) * len(self.cluster_dimensions)

    @property
    def unknowns(self) -> int:
        """How many real numbers the inputs fix: the map on their span, less a phase a cluster."""
        d, k = self.basis.shape
        return k * (2 * d - k) - sum(m * m for m in self.multiplicities)


def find_geometry(states: np.ndarray, precision: float) -> Geometry:
    """Analyse inputs that are indexed as `[sample, reference index, system index]`."""
    supports = find_supports(states, precision)
    forest = spanning_forest(supports.vectors, supports.ranks, precision)
    clusters = forest.clusters
    if len(clusters) == 1:
        spans = [_span(supports.vectors, slice(None), precision)]
    else:
        labels = np.empty(len(states), int)
        labels[forest.order] = np.arange(len(clusters)).repeat([len(c) for c in clusters])
        labels = labels[supports.owners]
        spans = _made_orthogonal(
            [_span(supports.vectors, labels == c, precision) for c in range(len(clusters))]
        )
    basis = np.concatenate([span.basis for span in spans]).T.copy()
    basis.flags.writeable = False
    links = [strength for strength in forest.strengths.tolist() if strength > 0]
    return Geometry(
        ranks=tuple(supports.ranks.tolist()),
        cluster_dimensions=tuple(len(span.basis) for span in spans),
        basis=basis,
        condition_number=float(
            max(span.weights[0] for span in spans) / min(span.weights[-1] for span in spans)
        ),
        weakest_link=min(1.0, *links) if links else None,
        supports=supports,
        forest=forest,
        spans=spans,
    )


def _span(all_vectors: np.ndarray, rows: np.ndarray | slice, precision: float) -> Span:
    vectors = all_vectors[rows]
    count, d = vectors.shape
    thresholds = rank_thresholds(precision, d, count, min(count, d))
    if count >= d:
        adjoint = vectors.conj().T
        weights = np.linalg.eigvalsh(adjoint @ vectors)[::-1]
        if weights[-1] > max(weights[0] / _GRAM_CONDITION, thresholds[0] ** 2):
            return Span(rows, np.eye(d, dtype=complex), weights, adjoint)
    left, values, right = np.linalg.svd(vectors, full_matrices=False)
    k = int(count_above(values, thresholds))
    return Span(rows, right[:k], values[:k] ** 2, left[:, :k].conj().T)


def _made_orthogonal(spans: list[Span]) -> list[Span]:
    """Remove what noise leaves of one cluster's basis in another's.

    Two clusters can even share a direction, if it is so faint in both that their overlap is below
    the noise. It then stays with the cluster in which it is stronger.
    """
    basis = np.concatenate([span.basis for span in spans])
    if np.abs(basis @ basis.conj().T - np.eye(len(basis))).max() < 1e-12:
        return spans
    kept = np.zeros(len(basis), bool)
    done = np.zeros_like(basis)
    for index in np.argsort(-np.concatenate([span.weights for span in spans]), kind="stable"):
        rest = basis[index] - (done @ basis[index].conj()).conj() @ done
        length = np.linalg.norm(rest)
        if length > 0.5:
            done[index], kept[index] = rest / length, True
    ends = np.cumsum([len(span.basis) for span in spans])[:-1]
    return [
        Span(span.rows, rows[keep], span.weights[keep], span.mixing[keep])
        for span, rows, keep in zip(spans, np.split(done, ends), np.split(kept, ends), strict=True)
        if keep.any()
    ]
