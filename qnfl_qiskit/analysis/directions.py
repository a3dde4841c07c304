"""How many directions an ansatz can move in, and how many of them some inputs fix.

Both are ranks of the outputs' Jacobian at random angles, with each cluster's free phase projected
out (Haug and Kim, arXiv:2303.13462). They speak of the neighbourhood of a solution alone.
"""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from qnfl_qiskit.circuits.lowering import LoweredCircuit
from qnfl_qiskit.data.geometry.subspace import Geometry
from qnfl_qiskit.data.haar import haar_isometries
from qnfl_qiskit.engine.choice import engine_for, unitary_of
from qnfl_qiskit.support.errors import InputError
from qnfl_qiskit.support.limits import require_memory
from qnfl_qiskit.support.threads import one_blas_thread

MAX_WORK = 3e12  # in multiplications: about a minute

_SMALLEST_SQUARE = 1e-12
_WITHOUT = "Leave the ansatz out: one that deep needs what any unitary does."


def analysis_work(ansatz: LoweredCircuit) -> float:
    """About how many multiplications one rank takes."""
    count, size = ansatz.num_parameters, 2**ansatz.num_qubits
    entries = size * _first_width(ansatz)
    return count * entries * (min(count, entries) + 8 * min(len(ansatz.targets), 4 * size))


@lru_cache(maxsize=16)
def ansatz_directions(ansatz: LoweredCircuit) -> int:
    if analysis_work(ansatz) > MAX_WORK:
        raise InputError(
            f"An ansatz of {ansatz.num_parameters:,} angles on {ansatz.num_qubits} qubits is too "
            f"large to analyse: that would take many minutes. {_WITHOUT}"
        )
    size = 2**ansatz.num_qubits
    return _directions(ansatz, None, [size], min(ansatz.num_parameters, size**2 - 1))


def fixed_directions(ansatz: LoweredCircuit, geometry: Geometry) -> int:
    most = ansatz_directions(ansatz)
    if most == 4**ansatz.num_qubits - 1 or geometry.unknowns == 4**ansatz.num_qubits - 1:
        return min(most, geometry.unknowns)
    groups = geometry.cluster_dimensions
    return _directions(ansatz, geometry.basis, groups, min(most, geometry.unknowns))


def commuting_directions(ansatz: LoweredCircuit, operators: np.ndarray, precision: float) -> int:
    """Return in how many directions V X V^H moves, over Hermitian operators X.

    Random columns w see the move as dV X w - V X V^H dV w.
    """
    count, (_, size, _), rng = ansatz.num_parameters, operators.shape, np.random.default_rng(0)
    width = min(size, 2 * _first_width(ansatz))
    require_memory(64 * count * size * width * len(operators), "Analysing this ansatz", _WITHOUT)
    traces = np.trace(operators, axis1=1, axis2=2)[:, None, None]
    operators = operators - traces / size * np.eye(size)
    scale = max(float(np.linalg.norm(operators, axis=(1, 2)).max()), precision)
    probes, angles = haar_isometries(1, size, width, rng)[0], rng.uniform(0, 2 * np.pi, count)
    with one_blas_thread(min(count, size * width)):
        unitary = unitary_of(ansatz, angles)
        columns = np.hstack([probes, *(operators @ probes)])
        moves = engine_for(ansatz, columns).apply(angles).jacobian().reshape(count, -1, width, size)
        after = (unitary @ operators @ unitary.conj().T).mT
        rows = (moves[:, 1:] - moves[:, :1] @ after).reshape(count, -1).view(float)
        values = np.linalg.svdvals(rows) / math.sqrt(width)
    return int(np.sum(values > max(1e-9 * scale, 4 * precision * math.sqrt(size * len(operators)))))


def _first_width(ansatz: LoweredCircuit) -> int:
    size = 2**ansatz.num_qubits
    return min(size, math.ceil(ansatz.num_parameters / size) + 1)


def _directions(
    ansatz: LoweredCircuit, basis: np.ndarray | None, groups: Sequence[int], most: int
) -> int:
    """Take ever more of the subspace, of which a few random vectors mostly tell as much as all."""
    rng, known, found = np.random.default_rng(0), sum(groups), -1
    width = min(known, _first_width(ansatz))
    while most:
        if len(groups) == 1:
            mixing = haar_isometries(1, known, width, rng)[0]
            columns, owners = mixing if basis is None else basis @ mixing, np.zeros(width, int)
        else:
            assert basis is not None
            chosen = np.sort(rng.permutation(known)[:width])
            columns, owners = basis[:, chosen], np.repeat(range(len(groups)), groups)[chosen]
        before, found = found, _rank(ansatz, columns, owners, rng)
        if found >= most or width == known or (found == before and len(groups) == 1):
            return min(found, most)
        width = min(known, 2 * width)
    return 0


def _rank(
    ansatz: LoweredCircuit, columns: np.ndarray, owners: np.ndarray, rng: np.random.Generator
) -> int:
    from scipy.linalg.lapack import dpstrf

    count, (size, width) = ansatz.num_parameters, columns.shape
    require_memory(56 * count * size * width, "Analysing this ansatz", _WITHOUT)
    angles = rng.uniform(0, 2 * np.pi, count)
    with one_blas_thread(min(count, size * width)):
        sweep = engine_for(ansatz, columns).apply(angles)
        moves = sweep.jacobian().reshape(-1, size)
        # A move within the outputs' span is anti-Hermitian, so Re + Im of its entries hold it.
        real, imag = sweep.output.real, sweep.output.imag
        summing = np.stack([real - imag, real + imag], axis=1).reshape(2 * size, width)
        rows = (moves.view(float) @ summing).reshape(count, width * width)
        phases = rows[:, :: width + 1]
        is_same = owners[:, None] == owners
        phases -= phases @ (is_same / is_same.sum(axis=0))
        if width < size:
            moves -= moves @ sweep.output.conj() @ sweep.output.T
            rows = np.hstack([rows, moves.view(float).reshape(count, -1)])
        del moves
        # A parameter's own scale means nothing.
        _, parameters, weights = ansatz.angles.derivatives(angles)
        scales = np.sqrt(width * np.bincount(parameters, weights**2, count))
        rows /= np.where(scales > 0, scales, 1)[:, None]
        gram = rows @ rows.T if count < rows.shape[1] else rows.T @ rows
        if gram.diagonal().max() <= _SMALLEST_SQUARE:
            return 0
        return int(dpstrf(gram.T, _SMALLEST_SQUARE * max(1, np.trace(gram)), overwrite_a=True)[2])
