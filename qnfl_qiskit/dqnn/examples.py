"""The two tasks of Hiesmayr (arXiv:2212.12906), and what can be reached on the second."""

import itertools
from typing import Any

import numpy as np

from qnfl_qiskit.channels import applied_to, as_kraus
from qnfl_qiskit.data.generators import random_target
from qnfl_qiskit.data.haar import haar_states
from qnfl_qiskit.dqnn.pairs import Pairs, as_pairs, as_states, operator_rows
from qnfl_qiskit.support.errors import InputError, check_count
from qnfl_qiskit.support.limits import require_memory
from qnfl_qiskit.support.seeds import Seed, resolve_seed, stream
from qnfl_qiskit.widths import MAX_WIDTH

MAX_PAIRS = 1_000_000

_YY = np.fliplr(np.diag([-1, 1, 1, -1]))
_NEGLIGIBLE_WEIGHT = 1e-14


def unitary_example(
    pairs: int = 10, validation_pairs: int = 90, *, qubits: int = 2, seed: Seed = None
) -> tuple[Pairs, Pairs]:
    """Return Example A's training and validation pairs: random states, and a random V on them."""
    seed, qubits = resolve_seed(seed), check_count("qubits", qubits, maximum=MAX_WIDTH)
    return target_example(random_target(qubits, seed), pairs, validation_pairs, seed=seed)


def target_example(
    target: Any, pairs: int | None = None, validation_pairs: int = 90, *, seed: Seed = None
) -> tuple[Pairs, Pairs]:
    """Return Haar-random states with what a unitary or a channel makes of them, as two sets.

    By default there are twice as many training pairs as such a target needs, and at least 10.
    """
    operators = as_kraus(target)
    count, outputs, d = operators.shape
    check_count("the target's qubits", d.bit_length() - 1, maximum=MAX_WIDTH)
    pairs = max(10, 2 * (d if count == 1 else d * d)) if pairs is None else pairs
    numbers = d if count == 1 else outputs * max(outputs, count)
    sets = []
    for size, rng in _draws(pairs, validation_pairs, numbers, resolve_seed(seed)):
        states = haar_states(size, d, rng)
        made = states @ operators[0].T if count == 1 else applied_to(operators, states)
        sets.append(Pairs(states, made))
    return sets[0], sets[1]


def properties_example(
    pairs: int = 70,
    validation_pairs: int = 30,
    *,
    copies: int = 1,
    mixed: bool = False,
    seed: Seed = None,
) -> tuple[Pairs, Pairs]:
    """Return Example B's training and validation pairs: two-qubit states, and `property_states`.

    The states are Haar-random and pure, or with `mixed` each has a uniformly drawn share of white
    noise. With `copies=2` an input holds its state twice, on qubits 0, 1 and on 2, 3.
    """
    copies = check_count("copies", copies, maximum=2)
    numbers = (16 if mixed else 4) ** copies
    sets = []
    for count, rng in _draws(pairs, validation_pairs, numbers, resolve_seed(seed)):
        states = haar_states(count, 4, rng)
        if mixed:
            share = rng.random((count, 1, 1))
            states = share * operator_rows(states).reshape(-1, 4, 4) + (1 - share) * np.eye(4) / 4
        inputs = states
        if copies == 2:
            twice = np.einsum("zab,zcd->zacbd" if mixed else "za,zc->zac", states, states)
            inputs = twice.reshape(count, *[16] * (states.ndim - 1))
        sets.append(Pairs(inputs, _encoded(*_properties(states))))
    return sets[0], sets[1]


def state_properties(states: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the concurrence and the purity (4 Tr rho^2 - 1) / 3 of each two-qubit state."""
    return _properties(as_states(states, "states", 2))


def property_states(states: Any) -> np.ndarray:
    """Return Example B's output for each state: 2 p(00) is its concurrence, 2 p(11) its purity."""
    return _encoded(*state_properties(states))


def two_copy_ceiling(inputs: Any, outputs: Any) -> float:
    """Estimate, from many pairs of `properties_example(copies=2)`, the best cost of any channel.

    Local unitaries change neither the outputs nor the distribution of the inputs. So all that two
    copies can tell is in two swap tests, one for each qubit, and the best channel answers each of
    their four results with a constant. With one copy nothing is left, and the baseline is the best.
    """
    pairs = as_pairs(inputs, outputs)
    if pairs.qubits[0] != 4 or pairs.has_mixed_outputs:
        raise InputError(
            "inputs must hold two copies of a two-qubit state, so four qubits, and outputs must "
            "be pure."
        )
    identity = np.eye(16)
    swaps = [identity.reshape(2, 2, 2, 2, 16).swapaxes(q, q + 2).reshape(16, 16) for q in (0, 1)]
    ceiling = 0.0
    for a, b in itertools.product((1, -1), repeat=2):
        projector = (identity + a * swaps[0]) @ (identity + b * swaps[1]) / 4
        if pairs.inputs.ndim == 2:
            probabilities = np.vecdot(pairs.inputs, pairs.inputs @ projector)
        else:
            probabilities = operator_rows(pairs.inputs) @ projector.ravel()
        mean = (pairs.outputs.T * probabilities.real) @ pairs.outputs.conj() / pairs.size
        ceiling += float(np.linalg.eigvalsh(mean)[-1])
    return ceiling


def _draws(
    pairs: int, validation_pairs: int, numbers: int, seed: int
) -> list[tuple[int, np.random.Generator]]:
    """Give each set a stream of its own, so that one's size leaves the other as it is."""
    counts = {"pairs": pairs, "validation_pairs": validation_pairs}
    total = sum(check_count(name, count, maximum=MAX_PAIRS) for name, count in counts.items())
    require_memory(4 * 16 * numbers * total, "This example", "Use fewer pairs.")
    return [(count, stream(seed, name)) for name, count in counts.items()]


def _properties(states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if states.ndim == 2:
        return np.abs(np.sum(states * (states @ _YY), axis=1)), np.ones(len(states))
    weights, vectors = np.linalg.eigh(states)
    roots = vectors * np.sqrt(weights * (weights > _NEGLIGIBLE_WEIGHT) + 0.0)[:, None, :]
    # Wootters' eigenvalues, as singular values, which keep their digits near 0.
    values = np.linalg.svd(roots.swapaxes(1, 2) @ _YY @ roots, compute_uv=False)
    concurrence = values[:, 0] - values[:, 1:].sum(axis=1)
    return concurrence.clip(0), ((4 * np.sum(weights**2, axis=1) - 1) / 3).clip(0)


def _encoded(concurrence: np.ndarray, purity: np.ndarray) -> np.ndarray:
    rest = ((2 - concurrence - purity) / 4).clip(0)
    return np.sqrt(np.stack([concurrence / 2, rest, rest, purity / 2], axis=1)).astype(complex)
