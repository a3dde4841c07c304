"""Random targets, and the random training sets of Appendix E of arXiv:2309.13711."""

import math
from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from qnfl_qiskit.channels import as_channel_target
from qnfl_qiskit.data.chain.chain_set import ChainSet, check_chain_design
from qnfl_qiskit.data.haar import HaarUnitary, haar_isometries, haar_unitary, product_states
from qnfl_qiskit.data.sides import require_room
from qnfl_qiskit.data.training_set import TrainingSet
from qnfl_qiskit.support.errors import (
    InputError,
    check_choice,
    check_count,
    check_nonnegative,
    check_share,
)
from qnfl_qiskit.support.limits import MAX_LINE_QUBITS, MAX_SYSTEM_QUBITS, is_wide
from qnfl_qiskit.support.seeds import Seed, stream
from qnfl_qiskit.support.threads import one_blas_thread

STRUCTURES = ("random", "varying-rank", "orthogonal", "dependent", "product", "mixed")
AMPLITUDES = ("random", "equal")
_SLOW_QUBITS = 10

Amplitudes = str | Sequence[float] | np.ndarray


def random_target(qubits: int, seed: Seed = None) -> np.ndarray:
    """Return a Haar-random unitary matrix on this many qubits."""
    d = 2 ** check_count("qubits", qubits, maximum=MAX_SYSTEM_QUBITS)
    with one_blas_thread(d):
        return haar_unitary(d, stream(seed, "target"))


def drawn_target(qubits: int, seed: Seed) -> Any:
    """Return `random_target`'s unitary, as reflections where its matrix would take seconds."""
    if not _SLOW_QUBITS <= qubits <= MAX_SYSTEM_QUBITS:
        return random_target(qubits, seed)
    with one_blas_thread(2**qubits):
        return HaarUnitary(2**qubits, stream(seed, "target"))


def random_training_set(
    target: Any,
    samples: int,
    rank: int = 1,
    structure: str = "random",
    amplitudes: Amplitudes = "random",
    seed: Seed = None,
    *,
    entropy: float | None = None,
    noise: float | None = None,
) -> TrainingSet:
    """Draw random inputs, and apply the target to them.

    Args:
        target: A unitary matrix, an `Operator`, a `QuantumCircuit` or a Qiskit channel. Past 12
            qubits it must be a circuit on a line, and `structure` "product".
        samples: The number of pairs.
        rank: The Schmidt rank of each input, from 1 (unentangled) to the dimension d.
        structure: "random" draws each input on its own. "varying-rank" does too, with ranks whose
            mean is `rank`. "orthogonal" gives them pairwise orthogonal supports, and needs
            rank x samples <= d. "dependent" gives them all the same support. "product" gives
            each qubit a random state of its own, and needs rank 1. "mixed" gives the inputs of
            "random" without their reference, as density matrices of that rank.
        amplitudes: The Schmidt amplitudes: "random" (uniform), "equal" (maximal entanglement), or
            `rank` positive numbers. They are normalised.
        seed: An integer or a `Generator`. The inputs depend on it, but not on the target.
        entropy: In place of `amplitudes`, each input's entanglement in bits, up to log2(rank). One
            amplitude is then the largest, and the others are equal.
        noise: The probability, from 0 to 1, with which an output's system is replaced by the
            maximally mixed state. The risk is still taken against the target without it.
    """
    is_drawn = isinstance(target, HaarUnitary)
    matrix, circuit = (target, None) if is_drawn else as_channel_target(target)
    d = 2**circuit.num_qubits if circuit is not None else matrix.shape[-1]
    noise = check_share("noise", 0 if noise is None else noise)
    structure, amplitudes = check_design(
        d.bit_length() - 1, samples, rank, structure, amplitudes, entropy
    )
    if matrix is None:
        chain = ChainSet.random(circuit, samples, stream(seed, "data"))
        return cast(TrainingSet, chain.with_noise(noise))
    with one_blas_thread(d):
        inputs = _random_inputs(d, samples, rank, structure, amplitudes, stream(seed, "data"))
        is_mixed = structure == "mixed" and rank > 1
        states = inputs.mT @ inputs.conj() if is_mixed else inputs.reshape(samples, -1)
        return TrainingSet.from_checked(matrix, circuit, states).with_noise(noise)


def check_design(
    qubits: int,
    samples: int,
    rank: int,
    structure: str,
    amplitudes: Amplitudes,
    entropy: float | None = None,
) -> tuple[str, str | np.ndarray]:
    """Refuse a training set that cannot be drawn; return `structure` and `amplitudes`, tidied."""
    d = 2 ** check_count("qubits", qubits, maximum=MAX_LINE_QUBITS)
    samples, rank = check_count("samples", samples), check_count("rank", rank)
    structure = check_choice("structure", structure, STRUCTURES)
    if rank > d:
        raise InputError(
            f"rank {rank} is above the dimension {d} of the system. "
            f"Use a rank of at most {d}, or more qubits."
        )
    if structure == "orthogonal" and rank * samples > d:
        raise InputError(
            f"Orthogonal supports need rank x samples <= {d}, the dimension, and {rank} x "
            f"{samples} is more. Use at most {d // rank} samples, or a lower rank."
        )
    if structure == "product" and rank > 1:
        raise InputError(f"Product states have rank 1, not {rank}. Use the structure 'random'.")
    if is_wide(qubits):
        check_chain_design(qubits, samples, structure)
    else:
        is_mixed = structure == "mixed" and rank > 1
        require_room(samples, d * (d if is_mixed else _reference_dimension(d, rank, structure)))
    is_usual = amplitudes is None or (isinstance(amplitudes, str) and amplitudes == "random")
    if entropy is not None and not is_usual:
        raise InputError("entropy sets the amplitudes. Give one or the other.")
    if isinstance(amplitudes, str) and any(map(str.isdigit, amplitudes)):
        amplitudes = amplitudes.strip("[]() ").replace(",", " ").split()  # type: ignore[assignment]
    if isinstance(amplitudes, str) and entropy is None:
        return structure, check_choice("amplitudes", amplitudes, AMPLITUDES)
    if structure == "varying-rank" and 1 < rank < d:
        raise InputError(
            "An entropy or listed amplitudes fix the rank, which 'varying-rank' varies. "
            "Use structure 'random', or amplitudes 'random' or 'equal'."
        )
    if entropy is not None:
        return structure, _amplitudes_with(check_nonnegative("entropy", entropy), rank)
    return structure, _listed_amplitudes(amplitudes, rank)


def known_dimension(qubits: int, samples: int, rank: int, structure: str, **others: Any) -> int:
    """Return the dimension that such inputs span, without drawing them."""
    used = 1 if others.get("entropy") == 0 else rank
    return min(2**qubits, used * samples, rank if structure == "dependent" else 2**qubits)


def _random_inputs(
    d: int,
    samples: int,
    rank: int,
    structure: str,
    amplitudes: str | np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    if structure == "product":
        return product_states(samples, d.bit_length() - 1, rng)[:, None]
    schmidt = _schmidt_amplitudes(_ranks(d, samples, rank, structure, rng), amplitudes, rng)
    width, m = schmidt.shape[1], _reference_dimension(d, rank, structure)
    if structure == "orthogonal":
        system = haar_isometries(1, d, samples * rank, rng)[0].T.reshape(samples, rank, d)
    elif structure == "dependent":
        system = _one_support(d, samples, rank, rng)
    else:
        system = haar_isometries(samples, d, width, rng).mT
    # With a Haar reference basis for each, dependent inputs overlap (are OPR) with probability 1.
    reference = haar_isometries(1 if structure == "orthogonal" else samples, m, width, rng)
    return (reference * schmidt[:, None, :]) @ system


def _amplitudes_with(entropy: float, rank: int) -> np.ndarray:
    """Of all with this entropy, these keep the smallest amplitude largest."""
    if entropy > math.log2(rank) + 1e-3:  # as it is rounded when typed
        raise InputError(
            f"Rank {rank} holds at most {math.log2(rank):.4g} bits of entanglement, not "
            f"{entropy:g}. Lower the entropy, or raise the rank."
        )
    low, high = 0.0, 1 / rank  # each of the smaller probabilities
    for _ in range(100 if entropy and rank > 1 else 0):
        small = (low + high) / 2
        rest = (rank - 1) * small
        bits = -rest * math.log2(small) - (1 - rest) * math.log2(1 - rest)
        low, high = (small, high) if bits <= entropy else (low, small)
    return np.sqrt([1 - (rank - 1) * low, *[low] * (rank - 1)])


def _listed_amplitudes(amplitudes: Amplitudes, rank: int) -> np.ndarray:
    try:
        values = np.array([float(value) for value in amplitudes])
    except (TypeError, ValueError):
        raise InputError(
            f"amplitudes must be 'random', 'equal' or numbers such as 0.8,0.6, not {amplitudes!r}."
        ) from None
    if len(values) != rank:
        raise InputError(
            f"amplitudes lists {len(values)} numbers, but rank is {rank}. Make the two agree."
        )
    if not np.all((values > 0) & (values < np.inf)):
        raise InputError(
            f"amplitudes must be positive and finite, not {values.tolist()}. "
            "For an amplitude of 0, lower the rank."
        )
    return values / values.max()


def _reference_dimension(d: int, rank: int, structure: str) -> int:
    return d if structure in ("varying-rank", "dependent") else 1 << (int(rank) - 1).bit_length()


def _ranks(d: int, samples: int, rank: int, structure: str, rng: np.random.Generator) -> np.ndarray:
    ranks = np.full(samples, rank, int)
    if structure == "varying-rank" and 1 < rank < d:
        offsets = rng.integers(min(rank - 1, d - rank) + 1, size=samples // 2)
        ranks[: 2 * len(offsets) : 2] += offsets
        ranks[1::2] -= offsets
    return ranks


def _schmidt_amplitudes(
    ranks: np.ndarray, amplitudes: str | np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return a row for each sample, with zeros beyond its rank."""
    values = (np.arange(ranks.max()) < ranks[:, None]).astype(float)
    if isinstance(amplitudes, np.ndarray):
        values *= amplitudes
    elif amplitudes == "random":
        values *= 1 - rng.random(values.shape)
    return values / np.sqrt(np.vecdot(values, values))[:, None]


def _one_support(d: int, samples: int, rank: int, rng: np.random.Generator) -> np.ndarray:
    """Return bases of one random support, as rows, that differ by rotations within pairs."""
    support = haar_isometries(1, d, rank, rng)[0].T
    bases = np.tile(support, (samples, 1, 1))
    if pairs := rank // 2:
        rotations = haar_isometries(samples * pairs, 2, 2, rng).reshape(samples, pairs, 2, 2)
        mixed = rotations @ support[: 2 * pairs].reshape(pairs, 2, d)
        bases[:, : 2 * pairs] = mixed.reshape(samples, -1, d)
    return bases
