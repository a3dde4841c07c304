"""The risk of a trained unitary, and what theory says about its mean over Haar-random targets.

`d` is the dimension of the system. Equation numbers are those of Mandl, Barzen, Leymann and Vietz,
arXiv:2309.13711. A single run, or one fixed target, can lie on either side of a mean.
"""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from qnfl_qiskit.support.errors import InputError, check_count
from qnfl_qiskit.unitaries import as_unitary


def risk(target: Any, unitary: Any) -> float:
    """Return 1 minus the average gate fidelity of `unitary` against `target` (Eq. 10).

    Each is a matrix, an `Operator` or a `QuantumCircuit`. A global phase does not count.
    """
    wanted, found = as_unitary(target), as_unitary(unitary, "unitary")
    if wanted.shape != found.shape:
        raise InputError(
            f"target has dimension {len(wanted)} and unitary has dimension {len(found)}. "
            "Both must act on the same qubits."
        )
    return _risk(len(wanted), abs(np.vdot(wanted, found)) ** 2)


def expected_risk(d: int, cluster_dimensions: Iterable[int]) -> float:
    """Return the exact mean risk after perfect training.

    A cluster is a group of samples joined by overlapping supports; give the dimension each spans.
    """
    return _risk(d, sum(_trace_terms(d, cluster_dimensions)[0]))


def risk_deviation(d: int, cluster_dimensions: Iterable[int]) -> float:
    """Return the exact standard deviation of one perfect training's risk about its mean."""
    terms, unknown = _trace_terms(d, cluster_dimensions)
    # The trace of a Haar unitary has a random size from dimension 2 on, which adds 1.
    variance = sum(terms) ** 2 - sum(term * term for term in terms) + (unknown >= 2)
    return math.sqrt(variance) / (d * (d + 1))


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


def _trace_terms(d: int, cluster_dimensions: Iterable[int]) -> tuple[list[int], int]:
    """Return the mean squares of the independent parts of Tr(U^H V), and the unknown dimension."""
    dimensions = _dimensions("cluster_dimensions", d, cluster_dimensions)
    known = sum(dimensions)
    if known > d:
        raise InputError(f"cluster_dimensions add up to {known}, which is more than d = {d}.")
    return [k * k for k in dimensions] + ([1] if known < d else []), d - known


def _dimensions(name: str, d: int, values: Iterable[int]) -> list[int]:
    d = check_count("d", d)
    if not isinstance(values, Iterable):
        raise InputError(f"{name} must be a list of whole numbers, such as [{values!r}].")
    return [check_count(f"Each of {name}", value, maximum=d) for value in values]
