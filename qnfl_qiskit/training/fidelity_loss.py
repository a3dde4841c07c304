"""`FidelityLoss`: one loss, whichever backend computes or measures it."""

import weakref
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from qiskit import QuantumCircuit

from qnfl_qiskit.backends.requests import Value
from qnfl_qiskit.backends.session import Session
from qnfl_qiskit.backends.work import Confirm, Wallet, Work
from qnfl_qiskit.circuits.counts import Estimate
from qnfl_qiskit.data.training_set import TrainingSet
from qnfl_qiskit.methods.registry import choose_overlap
from qnfl_qiskit.options import checked_options, with_options
from qnfl_qiskit.storage.folders import claim_run, default_folder
from qnfl_qiskit.support.errors import InputError
from qnfl_qiskit.support.files import user_path
from qnfl_qiskit.support.seeds import Seed, resolve_seed
from qnfl_qiskit.support.threads import one_blas_thread
from qnfl_qiskit.training.run_folder import save_problem
from qnfl_qiskit.training.setup import choose_backend, choose_problem, measuring_identity

_KIND = "loss"


class FidelityLoss:
    """The loss 1 - mean |<output|(V x I)|input>|^2 of an ansatz V on a training set.

    Call it with angles in the order of `ansatz.parameters`.

    Attributes:
        seed: The seed that was given or drawn.
        folder: The journal's folder on real hardware, else None. It is locked from the first call
            until `close`, the end of a `with` block, or the end of this object.
    """

    @with_options("backend")
    def __init__(
        self,
        data: TrainingSet,
        ansatz: QuantumCircuit | None = None,
        backend: Any = "exact",
        *,
        seed: Seed = None,
        out: str | Path | None = None,
        confirm: Confirm | None = None,
        **options: Any,
    ) -> None:
        """On shots every call is one job, by default of 4,096 shots for each circuit.

        With the overlap `randomized`, the first call's job serves all later ones.

        Args:
            data: The training set.
            ansatz: Any unitary circuit on the system qubits; by default U3+CNOT as in `train`.
            backend: A name, an entry of `backends.yaml`, or a Qiskit `BackendV2`.
            seed: Fixes a simulator's shot noise over all calls. Without one, one is drawn.
            out: On real hardware, the folder of the job journal; by default under `qnfl-runs`. A
                new loss on the same folder gets the results of calls that were paid for, once each.
            confirm: Called with the plan of the first job for real hardware; false refuses it.
        """
        checked_options(options, "backend")
        self.backend, options = choose_backend({**options, "ansatz": ansatz, "backend": backend})
        self.data, self.seed = data, resolve_seed(seed)
        self.folder: Path | None = None
        self._problem = choose_problem(data, self.backend, options)
        self._ansatz = self._problem.ansatz
        options["overlap"] = choose_overlap(self._problem, self.backend, options)
        self._objective = self.backend.loss(self._problem, options)
        self._objective.seed = self.seed
        self.backend.check(self._objective.circuits)
        self._wallet = Wallet.of(options, confirm)
        self._held = ExitStack()
        weakref.finalize(self, self._held.close)
        self._is_closed = False
        self._session: Session | None = None
        if self.backend.is_paid:
            overlap = measuring_identity(options)
            self._identity = self._problem.identity_on(self.backend) | overlap
            self.folder = user_path(out or default_folder(_KIND, self._identity))

    def _open(self) -> Session:
        """Open at first use, so that a notebook cell that is run again finds the lock free."""
        if self._is_closed:
            raise InputError("This loss has been closed. Make a new one on the same folder.")
        if self._session is None:
            with ExitStack() as stack:
                if self.folder is not None:
                    claim = claim_run(self.folder, _KIND, self._identity, None)
                    self._objective.seed = stack.enter_context(claim).seed  # for the same settings
                    save_problem(self.folder, self._problem)
                work = Work(self.seed, self.folder, wallet=self._wallet)
                self._session = stack.enter_context(self.backend.open(work))
                self._held.enter_context(stack.pop_all())
        return self._session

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
        return 0 if self._session is None else self._session.shots

    @property
    def jobs(self) -> int:
        """The jobs of all calls so far."""
        return 0 if self._session is None else self._session.jobs

    @property
    def ansatz(self) -> QuantumCircuit:
        return self._ansatz.circuit.copy()

    @property
    def num_parameters(self) -> int:
        return self._ansatz.num_parameters

    @property
    def circuits(self) -> list[QuantumCircuit]:
        """On Aer and devices: a transpiled, still parameterized circuit for each sample."""
        if self._objective.circuits is None:
            raise InputError("The exact backend runs no circuits. Use Aer or a device.")
        return [circuit.copy() for circuit in self._open().compiled(self._objective.circuits)]

    def __call__(self, parameters: ArrayLike) -> float:
        return self.estimate(parameters).value

    def estimate(self, parameters: ArrayLike) -> Estimate:
        """Return the loss as `.value`, with its standard error `.stderr` (0 without shots)."""
        return self._serve(self._objective.estimate, parameters)

    def value_and_gradient(self, parameters: ArrayLike) -> tuple[float, np.ndarray]:
        """Return the loss and its gradient: by a reverse sweep, or on shots by shifts."""
        return self._serve(self._objective.value_and_gradient, parameters)

    def _serve(self, function: Callable[[np.ndarray], Value], parameters: ArrayLike) -> Value:
        angles = self._ansatz.check_parameters(parameters)
        with one_blas_thread(self.data.known_dimension, beside_engine=True):
            return self._open().serve(lambda: function(angles))

    def as_neural_network(self) -> Any:
        """Return this loss as a qiskit-machine-learning `NeuralNetwork`, for its connectors."""
        from qnfl_qiskit.training.neural_network import LossNetwork

        return LossNetwork(self, self.num_parameters)
