"""From angles to the tables that the passes read, and from the passes' sums back to angles."""

import math
from typing import NamedTuple

import numpy as np

from qnfl_qiskit.engine.cpu.vectors import load, peek, poke, splat, store, total, vector_bytes
from qnfl_qiskit.engine.jit import contracted, inlined, kernel
from qnfl_qiskit.engine.stages import ENTERING, GLOBAL_PHASE, LEAVING, ROTATION, Stages


class Factors(NamedTuple):
    """What one setting of the angles comes to, in float64."""

    units: np.ndarray  # [slot]: exp(i angle)
    tangents: np.ndarray  # [stage, qubit], between -1 and 1
    scales: np.ndarray  # [stage]: the cosines that the rotations before it left out
    origins: np.ndarray  # [stage]: the stored row of basis state 0


class Tables(NamedTuple):
    """One thread's tables for a run of consecutive stages, and its scratch space."""

    rows: np.ndarray  # [stage in the run, basis state]: its byte offset in a block
    sources: np.ndarray  # [stage in the run, basis state]: the state that the CNOTs take to it
    phases: np.ndarray  # [stage in the run, basis state, real or imaginary]
    slopes: np.ndarray  # [stage in the run, basis state, lane]: derivatives by those phases
    products: np.ndarray  # [ENTERING or LEAVING, basis state]
    sums: np.ndarray  # the same shape, real


@kernel
def fill_factors(stages: Stages, angles: np.ndarray, sums: np.ndarray, factors: Factors) -> None:
    count, qubits = stages.places.shape
    units = factors.units
    for slot in range(len(sums)):
        sums[slot] = 0
    for angle in range(len(angles)):
        sums[stages.slots[angle]] += angles[angle]
    for stage in range(count):
        for qubit in range(qubits):
            sums[(3 * stage + ROTATION) * qubits + qubit] *= 0.5
    for slot in range(len(sums)):
        units[slot] = complex(math.cos(sums[slot]), math.sin(sums[slot]))

    origin, scale = 0, units[GLOBAL_PHASE]
    for stage in range(count):
        factors.origins[stage], factors.scales[stage] = origin, scale
        scale = 1 + 0j
        for qubit in range(qubits):
            unit = units[(3 * stage + ROTATION) * qubits + qubit]
            cos, sin = unit.real, unit.imag
            if abs(sin) > abs(cos):
                # A half turn is a bit flip and a sign. Taking one out keeps the tangent small.
                cos, sin = -sin, cos
                origin ^= stages.places[stage, qubit]
                units[(3 * stage + 3 + ENTERING) * qubits + qubit] *= -1
            factors.tangents[stage, qubit] = sin / cos
            scale *= cos


@contracted
def fill_tables(stages: Stages, factors: Factors, first: int, last: int, tables: Tables) -> None:
    qubits = stages.places.shape[1]
    size = 1 << qubits
    rows, sources, phases, products = tables.rows, tables.sources, tables.phases, tables.products
    places, units, row_bytes = stages.places, factors.units, 2 * vector_bytes(tables.slopes)
    for stage in range(first, last):
        at = (stage - first) * size
        poke(rows, at, factors.origins[stage] * row_bytes)
        poke(sources, at, 0)
        poke(products, 0, factors.scales[stage])
        poke(products, size, 1 + 0j)
        for qubit in range(qubits):
            half = 1 << qubit
            step, source = places[stage, qubit] * row_bytes, stages.sources[stage, qubit]
            entering = peek(units, (3 * stage + ENTERING) * qubits + qubit)
            leaving = peek(units, (3 * stage + LEAVING) * qubits + qubit)
            for x in range(half):
                poke(rows, at + half + x, peek(rows, at + x) ^ step)
                poke(sources, at + half + x, peek(sources, at + x) ^ source)
                poke(products, half + x, peek(products, x) * entering)
                poke(products, size + half + x, peek(products, size + x) * leaving)
        for inner in range(stages.inner_starts[stage], stages.inner_starts[stage + 1]):
            mask, unit = stages.inner_masks[inner], units[3 * places.size + inner]
            for x in range(size):
                if _is_odd(x & mask):
                    poke(products, size + x, peek(products, size + x) * unit)
        for x in range(size):
            phase = peek(products, peek(sources, at + x)) * peek(products, size + x)
            poke(phases, 2 * (at + x), phase.real)
            poke(phases, 2 * (at + x) + 1, phase.imag)


@contracted
def collect_phase_slopes(
    stages: Stages, first: int, last: int, tables: Tables, gradient: np.ndarray
) -> None:
    """Sum the rows' slopes into the slots of the phases that act on them, and clear them."""
    qubits = stages.places.shape[1]
    size = 1 << qubits
    sums, slopes, sources = tables.sums, tables.slopes, tables.sources
    for stage in range(first, last):
        at = (stage - first) * size
        for x in range(size):
            row = (at + x) * vector_bytes(slopes)
            slope = total(load(slopes, row))
            store(slopes, row, splat(slopes, 0.0))
            poke(sums, peek(sources, at + x), slope)
            poke(sums, size + x, slope)
        for inner in range(stages.inner_starts[stage], stages.inner_starts[stage + 1]):
            mask, odd = stages.inner_masks[inner], 0.0
            for x in range(size):
                odd += peek(sums, size + x) * _is_odd(x & mask)
            gradient[3 * stages.places.size + inner] = odd
        for qubit in range(qubits - 1, -1, -1):
            half, entering, leaving = 1 << qubit, 0.0, 0.0
            for x in range(half):
                entering += peek(sums, half + x)
                leaving += peek(sums, size + half + x)
                poke(sums, x, peek(sums, x) + peek(sums, half + x))
                poke(sums, size + x, peek(sums, size + x) + peek(sums, size + half + x))
            poke(gradient, (3 * stage + ENTERING) * qubits + qubit, entering)
            poke(gradient, (3 * stage + LEAVING) * qubits + qubit, leaving)
        if stage == 0:
            gradient[GLOBAL_PHASE] = peek(sums, 0)


@inlined
def _is_odd(bits: int) -> int:
    bits ^= bits >> 8
    bits ^= bits >> 4
    return 0x6996 >> (bits & 15) & 1  # the parities of 0 to 15
