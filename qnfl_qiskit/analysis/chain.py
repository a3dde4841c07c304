"""What can be said of pairs on a line of many qubits, where only held-out ones tell the risk."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from qnfl_qiskit.analysis.held_out import HeldOut, from_product_losses
from qnfl_qiskit.data.chain.chain_set import ChainSet
from qnfl_qiskit.data.chain.line_circuit import PAULIS
from qnfl_qiskit.support.display import Summary
from qnfl_qiskit.support.limits import MAX_SYSTEM_QUBITS

NO_BOUND = ("lower bound", "does not apply: a shallow circuit cannot fit a Haar-random target")

_SIGMAS = 5


class ChainReport(Summary):
    """Past 12 qubits there are no state vectors to analyse, so the figures of theory are None."""

    bound = expected_risk = risk_deviation = condition_number = known_dimension = None
    ansatz_directions = fixed_directions = samples_needed = None
    bound_applies = False
    warnings: Sequence[str] = ()
    conclusion = f"Past {MAX_SYSTEM_QUBITS} qubits, only held-out pairs tell if data are enough."
    advice = (
        "No such data are enough for a target of unknown form. A shallow circuit has few angles, "
        "and about a dozen random product states fix them at any width. Train with validation, "
        "and add samples while the held-out loss is well above the training loss.",
    )

    def __init__(self, data: ChainSet) -> None:
        self._data = data

    def causes_of(self, loss: float, tol: float) -> list[str]:
        return []

    def as_dict(self) -> dict[str, Any]:
        names = "bound expected_risk bound_applies conclusion advice"
        return self._data.as_dict() | {name: getattr(self, name) for name in names.split()}

    def _title(self) -> str:
        return self.conclusion

    def _rows(self) -> Sequence[Sequence[str]]:
        return [*self._data.overview(), NO_BOUND]

    def _notes(self) -> Sequence[str]:
        return self.advice


def unseen(validation: ChainSet, training: ChainSet) -> ChainSet | None:
    """Return the pairs whose inputs training has not seen, if there are any."""
    seen = set(map(tuple, training.marks[0].round(8)))
    is_new = np.array([tuple(mark) not in seen for mark in validation.marks[0].round(8)])
    return validation[is_new] if is_new.any() else None


def estimate(held_out: ChainSet, losses: np.ndarray) -> HeldOut:
    if not (held_out.has_product_inputs and _are_random(held_out)):
        return HeldOut(float(losses.mean()))
    found = from_product_losses(losses, held_out.dimension)
    return found._replace(risk=min(1.0, found.risk or 0.0))


def _are_random(data: ChainSet) -> bool:
    """Notice product states that prefer an axis, or are alike along the line or across samples."""
    factors = np.array([state.tensors for state in data.inputs]).reshape(len(data), -1, 2)
    bloch = np.einsum("sqi,aij,sqj->sqa", factors.conj(), PAULIS, factors).real
    moments = [
        bloch.reshape(-1, 3) * np.sqrt(3),
        (bloch[..., None] * bloch[..., None, :] - np.eye(3) / 3).reshape(-1, 9) * np.sqrt(9 / 2),
        (bloch[:, 1:] * bloch[:, :-1]).reshape(-1, 3) * 3,
        (bloch[1:] * bloch[:-1]).reshape(-1, 3) * 3,
    ]
    return all(np.abs(each.sum(axis=0)).max() <= _SIGMAS * len(each) ** 0.5 for each in moments)
