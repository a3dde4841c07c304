"""The risk of a trained unitary, and what theory says about its mean over Haar-random targets.

`d` is the dimension of the system. Equation numbers are those of Mandl, Barzen, Leymann and Vietz,
arXiv:2309.13711. A single run, or one fixed target, can lie on either side of a mean.
"""

import math
import operator
from collections.abc import Iterable
from itertools import chain
from typing import Any

import numpy as np

from qnfl_qiskit.channels import as_kraus
from qnfl_qiskit.optimize.isometries import lowest_minimum, random_starts
from qnfl_qiskit.support.errors import InputError, check_count
from qnfl_qiskit.support.threads import one_blas_thread
from qnfl_qiskit.unitaries import as_unitary

_STARTS, _ALIKE = 30, 5


def risk(target: Any, unitary: Any) -> float:
    """Return 1 minus the average gate fidelity of `unitary` against `target` (Eq. 10).

    Each is a matrix, an `Operator` or a `QuantumCircuit`, and the target may be a channel too.
    A global phase does not count.
    """
    wanted, found = as_kraus(target), as_unitary(unitary, "unitary")
    if wanted.shape[1:] != found.shape:
        raise InputError(
            f"target has dimension {wanted.shape[1]} and unitary has dimension {len(found)}. "
            "Both must act on the same qubits."
        )
    return _risk(len(found), sum(abs(np.vdot(each, found)) ** 2 for each in wanted))


def risk_on(wanted: np.ndarray, found: np.ndarray) -> float:
    """Estimate the risk from two unitaries' outputs for the same random states, as columns."""
    d, count = found.shape
    traces = np.tensordot(wanted.conj(), found, 2) * (d / count)
    return _risk(d, float(np.sum(np.abs(traces) ** 2)))


def least_risk(target: Any) -> float:
    """Return the least risk that any unitary has against a channel.

    It is the lowest end of descents from the largest Kraus operator and from random starts.
    """
    operators = as_kraus(target)
    count, d, levels = operators.shape
    if d != levels:
        raise InputError("target changes the number of qubits, so no unitary compares with it.")
    rows = operators.reshape(count, -1)

    def loss(unitary: np.ndarray) -> tuple[float, np.ndarray]:
        traces = np.vecdot(rows, unitary.ravel()) / d
        return 1 - float(np.vdot(traces, traces).real), (-2 / d * traces @ rows).reshape(d, d)

    starts = chain([operators[np.vecdot(rows, rows).real.argmax()]], random_starts((d, d), _STARTS))
    with one_blas_thread(d):
        return _risk(d, d * d * (1 - lowest_minimum(loss, starts, 1e-14, _ALIKE).value))


def expected_risk(
    d: int, cluster_dimensions: Iterable[int], multiplicities: Iterable[int] | None = None
) -> float:
    """Return the exact mean risk after perfect training.

    A cluster is a group of samples joined by overlapping supports; give the dimension each spans.
    Mixed inputs may repeat one pattern m times within a cluster: give each m as `multiplicities`.
    """
    return _risk(
        d, sum(square for square, _ in _trace_terms(d, cluster_dimensions, multiplicities))
    )


def risk_deviation(
    d: int, cluster_dimensions: Iterable[int], multiplicities: Iterable[int] | None = None
) -> float:
    """Return the exact standard deviation of one perfect training's risk about its mean."""
    terms = _trace_terms(d, cluster_dimensions, multiplicities)
    # The trace of a Haar unitary has a random size from dimension 2 on, and a phase has none.
    fixed = sum(square * square for square, free in terms if free == 1)
    return math.sqrt(sum(square for square, _ in terms) ** 2 - fixed) / (d * (d + 1))


def general_bound(d: int, ranks: Iterable[int]) -> float:
    """Return the least mean risk of any inputs with these Schmidt ranks (Eqs. 11 and 38)."""
    return _risk(d, sum(_dimensions("ranks", d, ranks)) ** 2 + 1)


def orthogonal_bound(d: int, ranks: Iterable[int]) -> float:
    """Return the least mean risk of inputs whose supports are pairwise orthogonal (Eq. 41)."""
    return _risk(d, sum(rank * rank for rank in _dimensions("ranks", d, ranks)) + 1)


def dependent_bound(d: int, ranks: Iterable[int]) -> float:
    """Return the least mean risk when one input's support holds all the others (Eq. 48)."""
    return _risk(d, max(_dimensions("ranks", d, ranks), default=0) ** 2 + 1)


def classical_bound(d: int, samples: int) -> float:
    """Return the least mean risk of learning a function on `d` values from examples (Eq. 2)."""
    d = check_count("d", d)
    return max(0.0, (1 - 1 / d) * (1 - check_count("samples", samples, minimum=0) / d))


def _risk(d: int, squared_trace: float) -> float:
    return max(0.0, float((d * d - squared_trace) / (d * (d + 1))))


def _trace_terms(
    d: int, cluster_dimensions: Iterable[int], multiplicities: Iterable[int] | None
) -> list[tuple[int, int]]:
    """Return each independent part of Tr(U^H V): its mean square, and the dimension left free."""
    dimensions = _dimensions("cluster_dimensions", d, cluster_dimensions)
    known = sum(dimensions)
    if known > d:
        raise InputError(f"cluster_dimensions add up to {known}, which is more than d = {d}.")
    repeats = [1] * len(dimensions)
    if multiplicities is not None:
        repeats = _dimensions("multiplicities", d, multiplicities)
    if len(repeats) != len(dimensions) or any(map(operator.mod, dimensions, repeats)):
        raise InputError("multiplicities must hold a divisor of each of cluster_dimensions.")
    terms = [((k // m) ** 2, m) for k, m in zip(dimensions, repeats, strict=True)]
    return terms + [(1, d - known)] * (known < d)


def _dimensions(name: str, d: int, values: Iterable[int]) -> list[int]:
    d = check_count("d", d)
    if not isinstance(values, Iterable):
        raise InputError(f"{name} must be a list of whole numbers, such as [{values!r}].")
    return [check_count(f"Each of {name}", value, maximum=d) for value in values]
