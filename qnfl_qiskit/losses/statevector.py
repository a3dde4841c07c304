"""The loss and its gradient from Aer's state vectors."""

from collections.abc import Callable, Mapping
from typing import Any

from qiskit import QuantumCircuit
from qiskit_aer import AerSimulator

from qnfl_qiskit.backends.requests import Circuits
from qnfl_qiskit.compiling.native import for_aer
from qnfl_qiskit.compiling.samples import loss_body, sample_pairs
from qnfl_qiskit.data.training_set import TrainingSet
from qnfl_qiskit.losses.aer_engine import AerEngine
from qnfl_qiskit.losses.exact import ExactLoss
from qnfl_qiskit.support.limits import require_memory


def on_aer(
    loss: ExactLoss, aer_options: Mapping[str, Any], circuits: Callable[[], list[QuantumCircuit]]
) -> ExactLoss:
    """Let Aer produce every state of an exact loss. `circuits` builds those that users see."""
    gates = len(loss.ansatz.targets)
    size = 600 * gates + 200 * loss.basis.size
    require_memory(size, f"Running {gates:,} gates on Aer", "Use the exact backend.")
    loss.engine = AerEngine(loss.ansatz, loss.basis, AerSimulator(**aer_options))
    loss.step_seconds = 3e-3 + gates * (4e-5 + 1e-8 * loss.basis.size)
    loss.circuits = Circuits("loss", circuits)
    return loss


def round_trips(data: TrainingSet, ansatz: QuantumCircuit) -> list[QuantumCircuit]:
    """Each input's preparation, the ansatz and the output's undone: all zeros has the fidelity."""
    return [
        for_aer(loss_body(pair, ansatz).compose(pair.output_circuit.inverse()))
        for pair in sample_pairs(data, fit=False)
    ]
