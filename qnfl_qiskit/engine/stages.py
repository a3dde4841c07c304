"""A lowered circuit, scheduled into stages.

A `u` is a phase, a real Y rotation and a phase. Between two rounds of rotations, all phases and
CNOTs together only permute the rows of a state and give each a phase. A stage is one such
permutation with phases, followed by one round of rotations.

Every angle adds to one *slot*. Stage s owns 3n of them, from 3ns on: a phase for each qubit as it
enters the stage, a phase for each as it leaves the CNOTs, and each qubit's rotation. Phases that
sit between CNOTs follow in slots of their own, and last come the global phase and a spare.
"""

from typing import NamedTuple

import numpy as np

from qnfl_qiskit.circuits.lowering import NO_CONTROL, LoweredCircuit
from qnfl_qiskit.engine.jit import kernel

ENTERING, LEAVING, ROTATION = range(3)
GLOBAL_PHASE, _SPARE = -2, -1


class Stages(NamedTuple):
    """Rows are never moved: CNOTs only change where the row of each basis state is found.

    Both maps are linear over bits, so they are given for the basis states with one bit set.
    """

    rotated: np.ndarray  # [stage]: a bit for each qubit that the stage rotates
    sources: np.ndarray  # [stage, qubit]: the basis state that the stage's CNOTs take to it
    places: np.ndarray  # [stage, qubit]: the stored row that holds it after those CNOTs
    inner_starts: np.ndarray  # [stage]: where its phases between CNOTs begin in `inner_masks`
    inner_masks: np.ndarray  # such a phase acts where these bits, after the CNOTs, have odd parity
    slots: np.ndarray  # [angle]: the slot that it adds to

    @property
    def slot_count(self) -> int:
        return 3 * self.places.size + len(self.inner_masks) + 2


def schedule(circuit: LoweredCircuit) -> Stages:
    """Put each gate in the earliest stage that can take it."""
    qubits = circuit.num_qubits
    is_used = circuit.angles.varies | (circuit.angles.constants != 0)
    stage_of = np.zeros(len(is_used), np.int64)
    gate_stages = np.zeros(len(circuit.targets), np.int64)
    levels = np.zeros(qubits, np.int64)
    _assign_stages(circuit.controls, circuit.targets, is_used, levels, gate_stages, stage_of)
    count = int(levels.max()) + 1

    bits = 1 << np.arange(qubits)
    entering, leaving = np.zeros((2, len(is_used)), np.int64)
    forward, backward, places = np.tile(bits, (3, count, 1))
    gates = (circuit.controls, circuit.targets, gate_stages, stage_of)
    _trace_parities(*gates, 1, forward, entering)
    _trace_parities(*gates, -1, backward, leaving)
    sources = np.zeros_like(places)
    _compose_places(backward, sources, places)

    is_rotation = np.arange(len(is_used)) % 3 == 0
    is_entering = ~is_rotation & (np.bitwise_count(entering) == 1)
    kinds = np.where(is_rotation, ROTATION, np.where(is_entering, ENTERING, LEAVING))
    masks = np.where(is_entering, entering, leaving)
    slots = (3 * stage_of + kinds) * qubits + np.bitwise_count(masks - 1)
    is_used[-1] = False
    inner = np.flatnonzero(is_used & (np.bitwise_count(masks) > 1))
    inner = inner[np.argsort(stage_of[inner], kind="stable")]
    slots[inner] = 3 * places.size + np.arange(len(inner))
    slot_count = 3 * places.size + len(inner) + 2
    slots[~is_used] = slot_count + _SPARE
    slots[-1] = slot_count + GLOBAL_PHASE
    return Stages(
        np.bincount(stage_of, masks * (is_used & is_rotation), count).astype(np.int64),
        sources,
        places,
        np.searchsorted(stage_of[inner], np.arange(count + 1)),
        masks[inner],
        slots,
    )


@kernel
def _assign_stages(
    controls: np.ndarray,
    targets: np.ndarray,
    is_used: np.ndarray,
    levels: np.ndarray,
    gate_stages: np.ndarray,
    stage_of: np.ndarray,
) -> None:
    theta = 0
    for gate in range(len(targets)):
        control, target = controls[gate], targets[gate]
        if control == NO_CONTROL:
            stage_of[theta] = stage_of[theta + 2] = levels[target]
            levels[target] += is_used[theta]
            stage_of[theta + 1] = levels[target]
            theta += 3
        else:
            gate_stages[gate] = max(levels[control], levels[target])
            levels[control] = levels[target] = gate_stages[gate]


@kernel
def _trace_parities(
    controls: np.ndarray,
    targets: np.ndarray,
    gate_stages: np.ndarray,
    stage_of: np.ndarray,
    direction: int,
    parities: np.ndarray,
    masks: np.ndarray,
) -> None:
    """Write each angle's qubit as a parity of the bits at its stage's start (1) or end (-1)."""
    gate, angle = (0, 0) if direction > 0 else (len(targets) - 1, len(masks) - 2)
    for _ in range(len(targets)):
        control, target = controls[gate], targets[gate]
        if control == NO_CONTROL:
            for _ in range(3):
                masks[angle] = parities[stage_of[angle], target]
                angle += direction
        else:
            parities[gate_stages[gate], target] ^= parities[gate_stages[gate], control]
        gate += direction


@kernel
def _compose_places(parities: np.ndarray, sources: np.ndarray, places: np.ndarray) -> None:
    count, qubits = places.shape
    for stage in range(count):
        for qubit in range(qubits):
            place = 0
            for earlier in range(qubits):
                if parities[stage, earlier] >> qubit & 1:
                    sources[stage, qubit] |= 1 << earlier
                    place ^= places[stage - 1, earlier] if stage else 1 << earlier
            places[stage, qubit] = place
