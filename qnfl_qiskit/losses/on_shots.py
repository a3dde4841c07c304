"""Losses that `likelihood` can train: the pairs' circuits, a control, and counts to fit."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from qiskit import QuantumCircuit

from qnfl_qiskit.backends.kept import KeptCounts
from qnfl_qiskit.backends.requests import Circuits, Part, Request, ask
from qnfl_qiskit.circuits.counts import Counts
from qnfl_qiskit.circuits.lowering import LoweredCircuit
from qnfl_qiskit.circuits.outcomes import OutcomeModel
from qnfl_qiskit.circuits.overlap import Probing
from qnfl_qiskit.circuits.synthesis import qubits_for
from qnfl_qiskit.compiling.control import control_pairs
from qnfl_qiskit.compiling.samples import SamplePair, check_as_written, sample_pairs
from qnfl_qiskit.data.training_set import TrainingSet
from qnfl_qiskit.losses.measured import MeasuredLoss
from qnfl_qiskit.losses.objective import Measurement
from qnfl_qiskit.support.limits import require_memory
from qnfl_qiskit.support.threads import one_blas_thread


class Evidence(NamedTuple):
    """All that a fit may read: each sample's input as it was prepared, the settings, and counts.

    `model` is given each row's input in the known subspace's basis, the settings, each row's
    setting, and the bits of an outcome.
    """

    inputs: Sequence[np.ndarray]
    settings: np.ndarray
    counts: Sequence[Counts]
    model: Callable[[np.ndarray, np.ndarray, np.ndarray, int], OutcomeModel]
    is_noisy: bool

    def between(self, start: int, stop: int) -> "Evidence":
        counts = [each.between(start, stop) for each in self.counts]
        return self._replace(settings=self.settings[start:stop], counts=counts)

    def joined(self, later: "Evidence") -> "Evidence":
        counts = list(map(Counts.joined, zip(self.counts, later.counts, strict=True)))
        return self._replace(settings=np.vstack([self.settings, later.settings]), counts=counts)


class Control(NamedTuple):
    """Circuits like the samples' own, and the known outputs that they give the inputs' basis."""

    circuits: Circuits
    pairs: Sequence[SamplePair]
    outputs: np.ndarray


class OnShots(MeasuredLoss):
    """A measured loss on pairs that circuits prepare."""

    probing: Probing

    def __init__(
        self,
        data: TrainingSet,
        ansatz: LoweredCircuit,
        is_noisy: bool,
        shots: int | None = None,
        as_written: bool = False,
    ) -> None:
        super().__init__(data, ansatz, is_noisy, shots)
        self.as_written = as_written
        self.width = data.system_qubits + qubits_for(max(data.geometry.ranks))
        if as_written:
            check_as_written(data)

    @cached_property
    def pairs(self) -> list[SamplePair]:
        gates = len(self.data) * (self.circuits.gates + 4 * 2**self.width)
        require_memory(2000 * gates, f"Building {gates:,} gates", "Use the exact backend.")
        # Short circuits take time to find, and help only against noise.
        return sample_pairs(self.data, self.is_noisy, self.as_written)

    @property
    def preparation(self) -> str:
        return " and ".join(dict.fromkeys(pair.source for pair in self.pairs))

    @property
    def pure_noise(self) -> float:
        """The loss that a device reads if it returns nothing but noise."""
        return 1 - float(np.mean([1 / pair.input_matrix.size for pair in self.pairs]))

    @abstractmethod
    def usual_settings(self) -> int:
        """How many settings of each sample a fit needs."""

    @abstractmethod
    def draw(self, count: int, angles: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return random settings, for a run that stands at these angles."""

    @abstractmethod
    def loss_in(self, evidence: Evidence, angles: np.ndarray) -> float:
        """Return the loss at the angles for which the evidence's settings were drawn."""

    def running(self) -> AbstractContextManager[object]:
        return one_blas_thread(self.data.dimension**2 * 4, beside_engine=True)

    def control(self, rng: np.random.Generator) -> Control:
        pairs, outputs = control_pairs(self.data, self.pairs, rng)
        build = self._circuits_of
        return Control(
            replace(self.circuits, name="control", build=lambda: build(pairs)), pairs, outputs
        )

    def probe(
        self, settings: np.ndarray, shots: int, control: Control | None = None, share: int = 0
    ) -> list[Evidence]:
        """Measure every sample at these settings, and a control at the last `share` of them."""
        parts = [self._part(self.circuits, settings)]
        if control is not None:
            parts.append(self._part(control.circuits, settings[-share:]))
        counts = ask(Request(parts, shots))
        each = len(counts) // len(parts)
        inputs = [pair.input_matrix for pair in self.pairs]
        return [
            self._evidence(inputs, part.rows, counts[number * each : (number + 1) * each])
            for number, part in enumerate(parts)
        ]

    def hold_back(
        self, evidence: Evidence, rng: np.random.Generator
    ) -> tuple[Evidence, Callable[[np.ndarray], Measurement]] | None:
        """Split off shots that can measure any outputs, if there are such. Return the rest too."""
        return None

    def described(self, counts: KeptCounts) -> KeptCounts:
        inputs = [pair.input_matrix for pair in self.pairs]
        return replace(counts, inputs=inputs, ansatz=self.ansatz.circuit, is_noisy=self.is_noisy)

    def evidence_in(self, kept: KeptCounts) -> Evidence | None:
        reading = kept.readings.get(self.circuits.name)
        return reading and self._evidence(kept.inputs, reading.angles, reading.counts)

    @abstractmethod
    def _circuits_of(self, pairs: Sequence[SamplePair]) -> list[QuantumCircuit]: ...

    @abstractmethod
    def _part(self, circuits: Circuits, settings: np.ndarray) -> Part: ...

    @abstractmethod
    def _evidence(
        self, inputs: Sequence[np.ndarray], rows: np.ndarray, counts: Sequence[Counts]
    ) -> Evidence:
        """Undo `_part`."""
