"""`train`: from a training set to a trained circuit, on any backend."""

from pathlib import Path
from typing import Any

from qiskit import QuantumCircuit

from qnfl_qiskit.backends.work import Confirm, Wallet
from qnfl_qiskit.data.training_set import TrainingSet
from qnfl_qiskit.optimize.monitor import Callback, StopReason
from qnfl_qiskit.options import with_options
from qnfl_qiskit.storage.folders import open_folder
from qnfl_qiskit.support.seeds import Seed, resolve_seed
from qnfl_qiskit.training.driver import run_training
from qnfl_qiskit.training.result import TrainingResult
from qnfl_qiskit.training.setup import CircuitSetup

_AER_DISAGREES = 1e-6


@with_options("ansatz", "backend", "training")
def train(
    data: TrainingSet,
    ansatz: QuantumCircuit | None = None,
    backend: Any = "exact",
    *,
    seed: Seed = None,
    out: str | Path | None = None,
    confirm: Confirm | None = None,
    callback: Callback | None = None,
    progress: bool | None = None,
    check_on_aer: bool = False,
    **options: Any,
) -> TrainingResult:
    """Train a circuit on the pairs of a training set. Ctrl-C keeps the best angles so far.

    Args:
        data: The training set. Its target, if it has one, serves only to report the risk.
        ansatz: Any unitary circuit on the system qubits. By default it is U3+CNOT, and past
            12 qubits a brick wall. There it must be shallow, and on a line.
        backend: A name, an entry of `backends.yaml`, or a Qiskit `BackendV2`.
        seed: Fixes the start and all shot noise. Without one, one is drawn and recorded.
        out: A folder for the run. Repeating the call loads it, or goes on if it was cut short.
            On real hardware there always is one, by default under `qnfl-runs`.
        confirm: Called with the plan before anything goes to real hardware; false refuses it.
        callback: Called once a step with `.step`, `.angles` and `.loss`; true stops the run.
        progress: Whether to show progress; by default in terminals and notebooks.
        check_on_aer: Without shots, also run the trained circuit on Aer, and report its loss there.
    """
    seed = None if seed is None else resolve_seed(seed)
    setup = CircuitSetup(data, {**options, "ansatz": ansatz, "backend": backend}).as_stored(
        out, seed
    )
    result = run_training(setup, out, seed, Wallet.of(options, confirm), callback, progress)
    is_checkable = not setup.backend.takes_shots and result.stop_reason != StopReason.INTERRUPTED
    if check_on_aer and is_checkable and result.aer_check is None:
        _check_on_aer(result)
    return result


def _check_on_aer(result: TrainingResult) -> None:
    if (check := result.problem.check_on_aer(result.parameters)) is None:
        return
    result.aer_check = vars(check)
    if check.difference > _AER_DISAGREES:
        result.remarks.append(
            f"DO NOT TRUST THIS RESULT: Aer and the exact engine differ by {check.difference:.1e} "
            "on the trained circuit. Please report it, with the ansatz."
        )
    if result.folder is not None:
        open_folder(result.folder).record(result.as_record())
