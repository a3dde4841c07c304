"""`analyze`: the report that suits a training set."""

from typing import TYPE_CHECKING, Any, cast

from qnfl_qiskit.analysis.chain import ChainReport
from qnfl_qiskit.analysis.report import Report
from qnfl_qiskit.data.chain.chain_set import ChainSet
from qnfl_qiskit.data.mixed.mixed_set import MixedSet
from qnfl_qiskit.data.training_set import TrainingSet, check_training_set

if TYPE_CHECKING:
    from qiskit import QuantumCircuit


def analyze(
    data: TrainingSet,
    ansatz: "QuantumCircuit | None" = None,
    *,
    layers: int | None = None,
    topology: str | None = None,
) -> Report:
    """Say, without training, what a training set can teach and what would improve it.

    With an ansatz, or the `layers` or `topology` of the default one, it says what that ansatz
    needs for a target within its reach.
    """
    check_training_set("data", data)
    if isinstance(data, ChainSet):
        return cast(Report, ChainReport(data))
    if ansatz is None and layers is None and topology is None:
        return report_on(data)
    from qnfl_qiskit.analysis.directions import ansatz_directions
    from qnfl_qiskit.circuits.choice import choose_ansatz, require_parameters

    options = {"ansatz": ansatz, "layers": layers, "topology": topology}
    choice = choose_ansatz(data.system_qubits, data.geometry.known_dimension, options)
    require_parameters(choice.ansatz)
    ansatz_directions(choice.ansatz)  # so that any refusal comes now
    return report_on(data, choice.ansatz)


def report_on(data: TrainingSet, ansatz: Any = None) -> Report:
    """With a lowered ansatz, the report also says what that needs."""
    if ansatz is None and not isinstance(data, MixedSet):
        return Report(data)
    from qnfl_qiskit.analysis.mixed import MixedNeeds, MixedReport  # these load numba
    from qnfl_qiskit.analysis.needs import AnsatzNeeds

    if not isinstance(data, MixedSet):
        return Report(data, AnsatzNeeds(data, ansatz))
    needs = MixedNeeds if data.has_mixed_inputs else AnsatzNeeds
    return MixedReport(data, ansatz and needs(data, ansatz))
