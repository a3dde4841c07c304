"""Summing a network of tensors in a cheap order. Each tensor has a leading axis for the rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from opt_einsum.paths import ssa_greedy_optimize

_MOST_TRIALS = 40
# Trying one more order takes about as long as this much work for each tensor.
_TRIAL_WORK = 3e5
# Reordering an entry in memory takes about as long as this many multiplications.
_WORK_PER_ENTRY = 20

Legs = tuple[int, ...]


@dataclass(frozen=True)
class Order:
    """Pairs to contract, each result taking the next free position; and the cost for one row."""

    pairs: Sequence[tuple[int, ...]]
    work: float
    largest: float


def cheap_order(network: Sequence[Legs], sizes: dict[int, int], output: Legs) -> Order:
    """Return the best of the given order and of a few greedy ones. The search is deterministic."""
    legs = [frozenset(each) for each in network]
    count = len(legs)
    in_turn = [(count + index - 2 if index > 1 else 0, index) for index in range(1, count)]
    best = _priced(in_turn, legs, sizes)
    rng = np.random.default_rng(0)
    for trial in range(_MOST_TRIALS):
        if best.work < trial * count * _TRIAL_WORK:
            break
        weight = rng.uniform(0, 2) if trial else 1.0

        def score(
            merged: int, first: int, second: int, *_: object, weight: float = weight
        ) -> float:
            return (merged - weight * (first + second)) * rng.uniform(0.7, 1.3)

        pairs = ssa_greedy_optimize(list(legs), frozenset(output), sizes, cost_fn=score)
        best = min(best, _priced(pairs, legs, sizes), key=lambda order: order.work)
    return best


def contract(
    tensors: Sequence[np.ndarray], network: Sequence[Legs], order: Order, output: Legs
) -> np.ndarray:
    """Return the sum over all shared legs, as (rows, outputs). A tensor's rows may broadcast."""
    waiting = dict(enumerate(zip(tensors, network, strict=True)))
    for position, pair in enumerate(order.pairs, start=len(tensors)):
        (first, first_legs), (second, second_legs) = (waiting.pop(index) for index in pair)
        shared = tuple(leg for leg in first_legs if leg in second_legs)
        left = tuple(leg for leg in first_legs if leg not in shared)
        right = tuple(leg for leg in second_legs if leg not in shared)
        size = dict(zip(first_legs + second_legs, first.shape[1:] + second.shape[1:], strict=True))
        inner = math.prod(size[leg] for leg in shared)
        product = _arranged(first, first_legs, left + shared).reshape(len(first), -1, inner) @ (
            _arranged(second, second_legs, shared + right).reshape(len(second), inner, -1)
        )
        waiting[position] = product.reshape(-1, *(size[leg] for leg in left + right)), left + right
    ((result, legs),) = waiting.values()
    return _arranged(result, legs, output).reshape(len(result), -1)


def _arranged(tensor: np.ndarray, legs: Legs, wanted: Legs) -> np.ndarray:
    return tensor.transpose(0, *(1 + legs.index(leg) for leg in wanted))


def _priced(
    pairs: Sequence[tuple[int, ...]], network: list[frozenset[int]], sizes: dict[int, int]
) -> Order:
    legs, work, largest = list(network), 0.0, 1.0
    for first, second in pairs:
        legs.append(legs[first] ^ legs[second])
        entries = math.prod(float(sizes[leg]) for leg in legs[-1])
        summed = math.prod(float(sizes[leg]) for leg in legs[first] & legs[second])
        work += entries * (summed + _WORK_PER_ENTRY)
        largest = max(largest, entries)
    return Order(pairs, work, largest)
