"""`FidelityLoss`: one loss, whichever backend computes or measures it."""

import weakref
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from qiskit import QuantumCircuit

from qnfl_qiskit.backends.names import Backend, resolve_backend
from qnfl_qiskit.circuits.lowering import LoweredCircuit
from qnfl_qiskit.circuits.overlap import Estimate
from qnfl_qiskit.data.training_set import TrainingSet
from qnfl_qiskit.losses.exact import ExactLoss
from qnfl_qiskit.losses.sampled import ShotLoss
from qnfl_qiskit.methods.descent import Differentiable
from qnfl_qiskit.storage.folders import default_folder
from qnfl_qiskit.support.errors import InputError
from qnfl_qiskit.support.files import user_path
from qnfl_qiskit.support.seeds import Seed, resolve_seed
from qnfl_qiskit.support.threads import one_blas_thread
from qnfl_qiskit.training import run_folder
from qnfl_qiskit.training.choices import choose_measuring, choose_model, takes_shots

if TYPE_CHECKING:
    from qnfl_qiskit.backends.hardware.spending import Confirm

_KIND = "loss"


class FidelityLoss:
    """The loss 1 - mean |<output|(V x I)|input>|^2 of an ansatz V on a training set.

    Call it with angles in the order of `ansatz.parameters`.

    Args:
        data: The training set.
        ansatz: Any unitary circuit on the system qubits; by default U3+CNOT as in `train`.
        backend: A name, an entry of `backends.yaml`, or a Qiskit `BackendV2`.
        overlap: On shots: `destructive-swap` (the default), `ancilla-swap` or `compute-uncompute`.
        shots: For each circuit; 4,096 by default. Every call is one job, with fresh shot noise.
        seed: Fixes a simulator's shot noise over all calls. Without one, one is drawn.
        out: On real hardware, the folder of the job journal; by default under `qnfl-runs`. A new
            loss on the same folder gets the results of calls that were paid for, once each.
        max_qpu_seconds: The most device time for all calls on that folder; 60 unless set here or
            in `backends.yaml`.
        confirm: Called with the plan of the first job for real hardware; false refuses it.
        backends: The file of backend entries, if not the working folder's `backends.yaml`.

    Attributes:
        seed: The seed that was given or drawn.
        folder: The journal's folder on real hardware, else None. It is locked from the first call
            until `close`, the end of a `with` block, or the end of this object.
    """

    def __init__(
        self,
        data: TrainingSet,
        ansatz: QuantumCircuit | None = None,
        backend: Any = "exact",
        *,
        overlap: str | None = None,
        shots: int | None = None,
        seed: Seed = None,
        out: str | Path | None = None,
        max_qpu_seconds: float | None = None,
        confirm: "Confirm | None" = None,
        backends: str | Path | None = None,
    ) -> None:
        self.backend = resolve_backend(backend, backends)
        self.data = data
        self.seed = resolve_seed(seed)
        self.folder: Path | None = None
        self._model = choose_model(data, ansatz, for_device=self.backend.is_device)
        self._ansatz = self._model.ansatz
        self._overlap, self._shots, _ = choose_measuring(self.backend, overlap, shots)
        self._spending = max_qpu_seconds, confirm
        self._held = ExitStack()
        weakref.finalize(self, self._held.close)
        self._is_closed = False
        self._opened: Differentiable | None = None
        if self.backend.kind == "hardware":
            # Opened at first use, so that a notebook cell that is run again finds the lock free.
            self.folder = user_path(out or default_folder(_KIND, self._settings()))
        else:
            self._open()

    def _settings(self) -> dict[str, Any]:
        problem = run_folder.problem_settings(self.data, self._model)
        return {**problem, "backend": self.backend.identity, "overlap": self._overlap}

    def _open(self) -> Differentiable:
        if self._is_closed:
            raise InputError("This loss has been closed. Make a new one on the same folder.")
        if self._opened is None and not takes_shots(self.backend):
            self._opened = noiseless_loss(self.data, self._ansatz, self.backend)
        if self._opened is None:
            with ExitStack() as stack:
                if self.folder is not None:
                    claim = run_folder.claim_run(self.folder, _KIND, self._settings(), None)
                    run_folder.save_problem(stack.enter_context(claim), self.data, self._model)
                runner = self.backend.open(self.seed, self.folder, *self._spending)
                stack.enter_context(runner)
                self._opened = ShotLoss(self.data, self._ansatz, runner, self._overlap, self._shots)
                self._held.enter_context(stack.pop_all())
        return self._opened

    def close(self) -> None:
        """Release the journal's folder."""
        self._held.close()
        self._is_closed = self.folder is not None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def shots(self) -> int:
        """The shots of all calls so far."""
        return self._opened.runner.shots if isinstance(self._opened, ShotLoss) else 0

    @property
    def jobs(self) -> int:
        """The jobs of all calls so far."""
        return self._opened.runner.jobs if isinstance(self._opened, ShotLoss) else 0

    @property
    def ansatz(self) -> QuantumCircuit:
        return self._ansatz.circuit.copy()

    @property
    def num_parameters(self) -> int:
        return self._ansatz.num_parameters

    @property
    def circuits(self) -> list[QuantumCircuit]:
        """On Aer and devices: a transpiled, still parameterized circuit for each sample."""
        circuits = getattr(self._open(), "circuits", None)
        if circuits is None:
            raise InputError("The exact backend runs no circuits. Use Aer or a device.")
        return [circuit.copy() for circuit in circuits]

    def __call__(self, parameters: ArrayLike) -> float:
        return self.estimate(parameters).value

    def estimate(self, parameters: ArrayLike) -> Estimate:
        """Return the loss as `.value`, with its standard error `.stderr` (0 without shots)."""
        angles, loss = self._ansatz.check_parameters(parameters), self._open()
        if isinstance(loss, ShotLoss):
            return loss.estimate(angles)
        with one_blas_thread(self.data.geometry.known_dimension, beside_engine=True):
            return Estimate(loss.value(angles), 0.0)

    def value_and_gradient(self, parameters: ArrayLike) -> tuple[float, np.ndarray]:
        """Return the loss and its gradient: by a reverse sweep on `exact`, else by shifts."""
        angles = self._ansatz.check_parameters(parameters)
        with one_blas_thread(self.data.geometry.known_dimension, beside_engine=True):
            return self._open().value_and_gradient(angles)

    def as_neural_network(self) -> Any:
        """Return this loss as a qiskit-machine-learning `NeuralNetwork`, for its connectors."""
        from qnfl_qiskit.training.neural_network import LossNetwork

        return LossNetwork(self, self.num_parameters)


def noiseless_loss(data: TrainingSet, ansatz: LoweredCircuit, backend: Backend) -> Differentiable:
    if backend.kind == "exact":
        return ExactLoss(data, ansatz)
    from qnfl_qiskit.losses.statevector import StatevectorLoss

    return StatevectorLoss(data, ansatz, backend.options)
