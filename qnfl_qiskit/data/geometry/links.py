"""Which samples overlap: the clusters, and in each a spanning tree of strong links.

The link between two samples is |A_i^H A_j| / sqrt(|A_i^H A_i| |A_j^H A_j|) in Frobenius norms. It
is 1 for equal reduced states, 0 for orthogonal supports, and |<a|b>| for unentangled states.
"""

import math
from typing import NamedTuple

import numpy as np

from qnfl_qiskit.data.geometry.supports import probes

# Up to this many vectors, or four for each dimension, all pairs are compared.
_ALL_PAIRS = 256
_STRONG_LINK = 0.25
_SUMS = 8


class Forest(NamedTuple):
    """`order` lists the samples cluster after cluster, each after its parent; a root's is -1."""

    order: list[int]
    parents: np.ndarray
    strengths: np.ndarray
    # Links from this strength up were taken without a search for stronger ones.
    good_enough: float

    @property
    def clusters(self) -> list[list[int]]:
        parents = self.parents.tolist()
        groups: list[list[int]] = []
        for sample in self.order:
            if parents[sample] < 0:
                groups.append([])
            groups[-1].append(sample)
        return groups


def spanning_forest(
    vectors: np.ndarray, ranks: np.ndarray, precision: float, any_link: bool = False
) -> Forest:
    """Link the samples, of which sample j owns the next `ranks[j]` rows of `vectors`.

    With `any_link`, only the clusters matter, and not how strong their links are.
    """
    if len(ranks) == 1:
        return Forest([0], np.array([-1]), np.zeros(1), math.inf)
    rows, d = vectors.shape
    noise = 2 * precision * np.sqrt(ranks)
    if rows <= max(_ALL_PAIRS, 4 * d) and not any_link:
        return _grow(_LinkTable(vectors, ranks, noise), len(ranks))
    # Random states reach twice their typical overlap often enough to end the search early.
    good_enough = precision if any_link else min(_STRONG_LINK, 2 / math.sqrt(d))
    return _grow(_LinksOnDemand(vectors, ranks, noise, good_enough), len(ranks))


class _LinkTable:
    """All links, from one product that costs no more than the SVD that follows."""

    good_enough = math.inf

    def __init__(self, vectors: np.ndarray, ranks: np.ndarray, noise: np.ndarray) -> None:
        squares = np.abs(vectors @ vectors.conj().T) ** 2
        if len(squares) > len(ranks):
            starts = ranks.cumsum() - ranks
            squares = np.add.reduceat(np.add.reduceat(squares, starts, axis=1), starts)
        overlaps = np.sqrt(squares)
        sizes = np.sqrt(overlaps.diagonal())
        self._table = overlaps * (overlaps > noise[:, None] + noise) / (sizes[:, None] * sizes)

    def of(self, sample: int, outside: np.ndarray) -> np.ndarray:
        return self._table[sample]


class _LinksOnDemand:
    """Links to the samples that are still outside, in memory that grows only with the data."""

    def __init__(
        self, vectors: np.ndarray, ranks: np.ndarray, noise: np.ndarray, good_enough: float
    ) -> None:
        self.good_enough = good_enough
        self._vectors, self._ranks, self._noise = vectors, ranks, noise
        self._starts = ranks.cumsum() - ranks
        self._owners = np.arange(len(ranks)).repeat(ranks)
        self._pool, self._pool_owners = vectors, self._owners
        self._sizes = np.empty(len(ranks))
        for rank in set(ranks.tolist()):
            samples = np.flatnonzero(ranks == rank)
            factors = vectors[self._starts[samples, None] + np.arange(rank)]
            grams = (factors @ factors.conj().mT).reshape(len(samples), -1)
            self._sizes[samples] = np.vecdot(grams, grams).real ** 0.25

    def of(self, sample: int, outside: np.ndarray) -> np.ndarray:
        start = self._starts[sample]
        overlaps = self._overlaps(self._vectors[start : start + self._ranks[sample]], outside)
        is_real = overlaps > self._noise + self._noise[sample]
        return overlaps * is_real / (self._sizes * self._sizes[sample])

    def reach(self, samples: list[int], outside: np.ndarray) -> bool:
        """Whether any of these may link to the outside, as random sums of their vectors would."""
        rows = self._vectors[np.isin(self._owners, samples)]
        sums = probes(_SUMS, len(rows)) @ rows / math.sqrt(_SUMS)
        return bool((self._overlaps(sums, outside) > self._noise)[outside].any())

    def _overlaps(self, rows: np.ndarray, outside: np.ndarray) -> np.ndarray:
        wanted = outside[self._pool_owners]
        if 2 * np.count_nonzero(wanted) < len(wanted):
            self._pool, self._pool_owners = self._pool[wanted], self._pool_owners[wanted]
        products = self._pool @ rows.conj().T
        squares = np.vecdot(products, products).real
        return np.sqrt(np.bincount(self._pool_owners, squares, len(outside)))


def _grow(links: _LinkTable | _LinksOnDemand, count: int) -> Forest:
    """Prim's algorithm, except that every link that is good enough is taken at once."""
    outside = np.ones(count, bool)
    offers, strengths, parents = np.zeros(count), np.zeros(count), np.full(count, -1)
    order: list[int] = []
    visited = 0
    while True:
        if visited == len(order) < count:
            best = int(offers.argmax())
            order.append(best)
            strengths[best], offers[best], outside[best] = offers[best], -1, False
        if len(order) == count:
            return Forest(order, parents, strengths, links.good_enough)
        offered = links.of(order[visited], outside)
        better = (offered > offers) & outside
        offers[better], parents[better] = offered[better], order[visited]
        visited += 1
        if isinstance(links, _LinkTable):
            continue
        if (taken := np.flatnonzero(offers >= links.good_enough)).size:
            order.extend(taken.tolist())
            strengths[taken], offers[taken], outside[taken] = offers[taken], -1, False
            # One test ends a finished cluster, where a visit to each member takes quadratic time.
            if offers.max() == 0 and not links.reach(order[visited:], outside):
                visited = len(order)
