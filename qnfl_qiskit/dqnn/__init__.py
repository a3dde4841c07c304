"""The dissipative quantum neural network of Hiesmayr (arXiv:2212.12906)."""

from qnfl_qiskit.dqnn.commutators import Uncertainty, entropic_relation, uncertainty
from qnfl_qiskit.dqnn.composite import (
    composite_generators,
    composite_parameters,
    composite_unitary,
    haar_parameters,
)
from qnfl_qiskit.dqnn.examples import (
    properties_example,
    property_states,
    state_properties,
    two_copy_ceiling,
    unitary_example,
)
from qnfl_qiskit.dqnn.network import Network
from qnfl_qiskit.dqnn.pairs import Pairs
from qnfl_qiskit.dqnn.result import Fit
from qnfl_qiskit.dqnn.storage import load_fit
from qnfl_qiskit.dqnn.training import train

__all__ = [
    "Fit",
    "Network",
    "Pairs",
    "Uncertainty",
    "composite_generators",
    "composite_parameters",
    "composite_unitary",
    "entropic_relation",
    "haar_parameters",
    "load_fit",
    "properties_example",
    "property_states",
    "state_properties",
    "train",
    "two_copy_ceiling",
    "uncertainty",
    "unitary_example",
]
