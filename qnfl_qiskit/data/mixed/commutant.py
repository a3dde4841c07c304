"""What mixed inputs leave free of a unitary: all that commutes with them.

In the right basis, the operators that they generate are blocks of size k, each repeated m times.
A generic one of them shows this. Its eigenspaces have dimension m, and the inputs link the k that
belong to one block, which is then a cluster (Murota, Kanno, Kojima and Kojima, 2010).
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from qnfl_qiskit.support.linalg import adjoint, nearest_isometry

_SKETCHES = 6
_ELEMENTS = 4
_CLEAR = 5  # how many times its error a gap or a link must be


class Cluster(NamedTuple):
    """Eigenspaces, each after the one through which it is linked; the first has no parent."""

    spaces: list[int]
    parents: list[int]


class Commutant:
    """Analyses operators `[count, k, k]` whose entries have the error `precision`.

    Attributes:
        basis: Orthonormal columns, cluster after cluster.
        dimensions, multiplicities: For each cluster, k times m, and m.
        weakest_link: The weakest that a cluster depends on, or None. Two random states have
            about 1, which is the most.
    """

    def __init__(self, operators: np.ndarray, precision: float) -> None:
        size = operators.shape[1]
        scaled, scale = _traceless(operators)
        error = precision * math.sqrt(len(operators)) / max(scale, precision)
        most = 0
        for number in range(_ELEMENTS):
            values, vectors = np.linalg.eigh(_element(scaled, number))
            cuts = np.flatnonzero(np.diff(values) > _CLEAR * error * math.sqrt(size)) + 1
            if len(cuts) + 1 > most:
                most, self._number, self._vectors = len(cuts) + 1, number, vectors
                self._edges, levels = np.array([0, *cuts, size]), values
            if most == size or len(operators) == 1:
                break
        self._sketches = _sketched(scaled, self._vectors)
        strengths = self._links(levels, error)
        self._clusters, links = _forest(strengths)
        sizes, spaces = np.diff(self._edges), self._spaces()
        self._order = np.r_[*(spaces[space] for each in self._clusters for space in each.spaces)]
        self.basis = self._vectors[:, self._order]
        self.dimensions = tuple(int(sizes[each.spaces].sum()) for each in self._clusters)
        self.multiplicities = tuple(math.gcd(*sizes[each.spaces]) for each in self._clusters)
        self.weakest_link = min(1.0, 2 * size * min(links)) if links else None

    def basis_after(self, operators: np.ndarray, probes: np.ndarray) -> np.ndarray:
        """Return where a unitary takes `basis`, from what it makes of the operators.

        Depolarising changes nothing here. Of any other channel it gives a first guess. What
        the operators leave open is settled by the columns `probes`. Left to the eigenvectors, it
        would follow rounding errors, which the target has carried along.
        """
        scaled, _ = _traceless(operators)
        vectors = np.linalg.eigh(_element(scaled, self._number)).eigenvectors
        before, after, spaces = self._sketches, _sketched(scaled, vectors), self._spaces()
        turns = np.eye(len(vectors), dtype=complex)
        for cluster in self._clusters:
            a = spaces[cluster.spaces[0]]
            turns[a, a] = nearest_isometry(adjoint(vectors[:, a]) @ probes[:, a])
            for space, parent in zip(cluster.spaces[1:], cluster.parents[1:], strict=True):
                a, b = spaces[parent], spaces[space]
                linked = adjoint(after[:, a, b]) @ turns[a, a] @ before[:, a, b]
                turns[b, b] = nearest_isometry(linked.sum(axis=0))
        return (vectors @ turns)[:, self._order]

    def _spaces(self) -> list[slice]:
        return [slice(*ends) for ends in pairwise(self._edges.tolist())]

    def _links(self, levels: np.ndarray, error: float) -> np.ndarray:
        """Return the mean entry between each two eigenspaces, or 0 where rounding explains it."""
        squares = np.mean(np.abs(self._sketches) ** 2, axis=0)
        sizes = np.diff(self._edges)
        labels = np.arange(len(sizes)).repeat(sizes)
        # An eigenvector takes in its neighbours by the error over their gap, and their links too.
        gaps = np.where(labels[:, None] == labels, np.inf, levels[:, None] - levels)
        leaked = gaps**-2 @ squares

        def between_spaces(entries: np.ndarray) -> np.ndarray:
            rows = np.add.reduceat(entries, self._edges[:-1])
            return np.sqrt(np.add.reduceat(rows, self._edges[:-1], axis=1) / np.outer(sizes, sizes))

        strengths, errors = between_spaces(squares), error * between_spaces(1 + leaked + leaked.T)
        return np.where(strengths > _CLEAR * errors, strengths, 0)


def condition_number(operators: np.ndarray, basis: np.ndarray) -> float:
    """Compare the loss's curvatures along the turns of one basis vector into another.

    That is the whole range for one input, and the inner part of it for several.
    """
    moved = adjoint(basis) @ mixtures(operators) @ basis
    weights, diagonals = np.vecdot(moved, moved).real.sum(axis=0), moved.diagonal(0, 1, 2).real
    if basis.shape[1] < len(basis):  # the rest of the space, on which all operators vanish
        weights, diagonals = np.pad(weights, (0, 1)), np.pad(diagonals, ((0, 0), (0, 1)))
    curvatures = weights[:, None] + weights - 2 * diagonals.T @ diagonals
    curved = curvatures[np.triu(curvatures > 1e-13 * weights.max(), 1)]
    return float(curved.max() / curved.min()) if len(curved) else 1.0


def _traceless(operators: np.ndarray) -> tuple[np.ndarray, float]:
    """Return them without their traces and with a norm of 1 in all, and the norm that they had."""
    size = operators.shape[1]
    rest = operators - np.trace(operators, axis1=1, axis2=2)[:, None, None] / size * np.eye(size)
    scale = float(np.linalg.norm(rest))
    return rest / (scale or 1), scale


def mixtures(operators: np.ndarray, count: int = _SKETCHES, seed: int = 0) -> np.ndarray:
    """Return Hermitian combinations, with fixed weights of size about 1."""
    rng = np.random.default_rng(seed)
    shape = count, len(operators)
    weights = rng.uniform(0.5, 1.5, shape) * np.exp(1j * rng.uniform(-1.2, 1.2, shape))
    mixed = np.tensordot(weights * rng.choice([-1, 1], shape), operators, 1)
    return (mixed + adjoint(mixed)) / 2


def _sketched(operators: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return adjoint(vectors) @ mixtures(operators) @ vectors


def _element(operators: np.ndarray, number: int) -> np.ndarray:
    """Return a combination of the operators and, unless `number` is 0, of their products."""
    degree = 2 * operators.shape[1].bit_length() if number else 1
    product, *factors = mixtures(operators, degree, seed=1 + number)
    total, norm = product.copy(), np.linalg.norm(product)
    for factor in factors:
        product = np.exp(1j) * product @ factor
        product *= norm / (np.linalg.norm(product) or 1)
        total += (product + adjoint(product)) / (2 * degree)
    return total


def _forest(strengths: np.ndarray) -> tuple[list[Cluster], list[float]]:
    """Grow each cluster by its strongest link to the outside; also return those strengths."""
    count = len(strengths)
    best, parents, is_free = np.zeros(count), np.full(count, -1), np.ones(count, bool)
    clusters: list[Cluster] = []
    links = []
    for _ in range(count):
        space = int(np.where(is_free, best, -1).argmax())
        if best[space]:
            links.append(float(best[space]))
        else:
            clusters.append(Cluster([], []))
        clusters[-1].spaces.append(space)
        clusters[-1].parents.append(int(parents[space]))
        is_free[space] = False
        is_stronger = is_free & (strengths[space] > best)
        best[is_stronger], parents[is_stronger] = strengths[space, is_stronger], space
    return clusters, links
