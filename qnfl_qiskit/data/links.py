"""Which samples overlap: the clusters, and in each a spanning tree of strong links.

The link between two samples is |A_i^H A_j| / sqrt(|A_i^H A_i| |A_j^H A_j|) in Frobenius norms. It
is 1 for equal reduced states, 0 for orthogonal supports, and |<a|b>| for unentangled states.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

# Up to this many vectors, or four for each dimension, all pairs are compared.
_ALL_PAIRS = 256
_STRONG_LINK = 0.25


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
        table = _link_table(vectors, ranks, noise)
        return _grow(lambda sample, _: table[sample], len(ranks), math.inf)
    # Random states reach twice their typical overlap often enough to end the search early.
    good_enough = precision if any_link else min(_STRONG_LINK, 2 / math.sqrt(d))
    return _grow(_LinksOnDemand(vectors, ranks, noise), len(ranks), good_enough)


def _grow(
    links_from: Callable[[int, np.ndarray], np.ndarray], count: int, good_enough: float
) -> Forest:
    """Prim's algorithm, except that every link that is good enough is taken at once."""
    outside = np.ones(count, bool)
    offers, strengths, parents = np.zeros(count), np.zeros(count), np.full(count, -1)
    order: list[int] = []
    for visited in range(count):
        if visited == len(order):
            sample = int(offers.argmax())
            order.append(sample)
            strengths[sample], offers[sample], outside[sample] = offers[sample], -1, False
        if len(order) == count:
            break
        links = links_from(order[visited], outside)
        better = (links > offers) & outside
        offers[better], parents[better] = links[better], order[visited]
        if good_enough < math.inf:
            taken = np.flatnonzero(offers >= good_enough)
            order.extend(taken.tolist())
            strengths[taken], offers[taken], outside[taken] = offers[taken], -1, False
    return Forest(order, parents, strengths, good_enough)


def _link_table(vectors: np.ndarray, ranks: np.ndarray, noise: np.ndarray) -> np.ndarray:
    squares = np.abs(vectors @ vectors.conj().T) ** 2
    if len(squares) > len(ranks):
        starts = ranks.cumsum() - ranks
        squares = np.add.reduceat(np.add.reduceat(squares, starts, axis=1), starts)
    overlaps = np.sqrt(squares)
    sizes = np.sqrt(overlaps.diagonal())
    return overlaps * (overlaps > noise[:, None] + noise) / (sizes[:, None] * sizes)


class _LinksOnDemand:
    """One sample's links to those still outside, in memory that grows only with the data."""

    def __init__(self, vectors: np.ndarray, ranks: np.ndarray, noise: np.ndarray) -> None:
        self._vectors, self._ranks, self._noise = vectors, ranks, noise
        self._starts = ranks.cumsum() - ranks
        self._pool, self._owners = vectors, np.arange(len(ranks)).repeat(ranks)
        self._sizes = np.empty(len(ranks))
        for rank in np.unique(ranks):
            samples = np.flatnonzero(ranks == rank)
            factors = vectors[self._starts[samples, None] + np.arange(rank)]
            grams = (factors @ factors.conj().mT).reshape(len(samples), -1)
            self._sizes[samples] = np.vecdot(grams, grams).real ** 0.25

    def __call__(self, sample: int, outside: np.ndarray) -> np.ndarray:
        wanted = outside[self._owners]
        if 2 * np.count_nonzero(wanted) < len(wanted):
            self._pool, self._owners = self._pool[wanted], self._owners[wanted]
        start = self._starts[sample]
        products = self._pool @ self._vectors[start : start + self._ranks[sample]].conj().T
        squares = np.vecdot(products, products).real
        overlaps = np.sqrt(np.bincount(self._owners, squares, len(outside)))
        is_real = overlaps > self._noise + self._noise[sample]
        return overlaps * is_real / (self._sizes * self._sizes[sample])
