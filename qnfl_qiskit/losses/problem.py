"""A training set and an ansatz, from which each backend makes its loss."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from qnfl_qiskit.backends.backend import Backend
from qnfl_qiskit.circuits.brick import Wall
from qnfl_qiskit.circuits.lowering import LoweredCircuit
from qnfl_qiskit.circuits.overlap import OVERLAP_TESTS
from qnfl_qiskit.data.training_set import TrainingSet
from qnfl_qiskit.engine.cpu.engine import sweep_work
from qnfl_qiskit.losses.exact import ExactLoss
from qnfl_qiskit.losses.objective import Objective
from qnfl_qiskit.losses.randomized import RandomizedLoss
from qnfl_qiskit.losses.sampled import SampledLoss
from qnfl_qiskit.losses.tomography import TomographyLoss
from qnfl_qiskit.storage.identity import Identity, contents, digest
from qnfl_qiskit.support.errors import InputError

_SECONDS_PER_WORK = 3e-10


class CircuitProblem:
    """`layers` and `topology` are None for a user's own ansatz."""

    def __init__(
        self,
        data: TrainingSet,
        ansatz: LoweredCircuit,
        layers: int | None = None,
        topology: str | None = None,
        validation: TrainingSet | None = None,
        wall: Wall | None = None,
    ) -> None:
        self.data, self.ansatz, self.layers, self.topology = data, ansatz, layers, topology
        self.validation, self.wall = validation, wall

    @property
    def evaluation_seconds(self) -> float:
        """About how much CPU time an exact gradient takes."""
        return _SECONDS_PER_WORK * sweep_work(self.ansatz, self.data.known_dimension)

    def start(self, usual: Callable[..., np.ndarray], rng: np.random.Generator) -> np.ndarray:
        """A brick wall starts at the initial circuit or near the identity, whatever the method."""
        return usual(self.ansatz, rng) if self.wall is None else self.wall.start(rng)

    def check_on_aer(self, parameters: np.ndarray) -> Any:
        """Return an `AerCheck` of the bound circuit, or None where Aer cannot make one."""
        from qnfl_qiskit.losses.aer_check import aer_check

        return aer_check(self.data, self.ansatz, parameters)

    def exact(self) -> Objective:
        return ExactLoss(self.data, self.ansatz)

    def on_statevectors(self, aer_options: Mapping[str, Any]) -> Objective:
        from qnfl_qiskit.losses.statevector import on_aer, round_trips

        loss = ExactLoss(self.data, self.ansatz)
        return on_aer(loss, aer_options, lambda: round_trips(self.data, self.ansatz.circuit))

    def sampled(self, is_noisy: bool, options: Mapping[str, Any]) -> Any:
        """Return the `MeasuredLoss` of the overlap that the options name."""
        if options["overlap"] == TomographyLoss.overlap:
            if options["as_written"]:
                raise InputError("Tomography prepares the outputs. Leave as_written out.")
            return TomographyLoss(self.data, self.ansatz, is_noisy, options["shots"])
        details = is_noisy, options["shots"], bool(options["as_written"])
        if options["overlap"] == RandomizedLoss.overlap:
            return RandomizedLoss(self.data, self.ansatz, *details)
        return SampledLoss(self.data, self.ansatz, OVERLAP_TESTS[options["overlap"]], *details)

    def identity_on(self, backend: Backend) -> Identity:
        """The target is no part of it, since training never sees that."""
        data = self.data
        settings = {
            "qubits": data.system_qubits,
            "samples": len(data),
            "data": data.fingerprint,
            "precision": float(f"{data.precision:.2g}"),
            "layers": self.layers,
            "topology": self.topology,
            "ansatz": self.ansatz.identity,
        }
        if self.wall is not None and self.wall.origin is not None:
            settings["initial_circuit"] = self.wall.origin
        return Identity(settings, self.preparations_on(backend)) | backend.identity

    def preparations_on(self, backend: Backend) -> dict[str, str | None]:
        """Circuits that the user gave may prepare the states, and so change a simulation's noise.

        A paid run keeps to the circuits in its journal, whatever it is given later.
        """
        if backend.is_paid or not backend.is_noisy:
            return {}
        given = [self.data.target_circuit, *self.data.input_circuits, *self.data.output_circuits]
        gates = [
            (place, step.name, [each.find_bit(q).index for q in step.qubits], contents(step.params))
            for place, each in enumerate(given)
            if each is not None
            for step in each.data
        ]
        return {"preparations": digest(gates) if gates else None}
