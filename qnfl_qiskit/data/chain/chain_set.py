"""The training set that `TrainingSet` and `random_training_set` make past 12 qubits."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from qnfl_qiskit.data.chain.line_circuit import LineCircuit
from qnfl_qiskit.data.chain.mps import MatrixProductState
from qnfl_qiskit.data.chain.states import as_array, read_chain_states
from qnfl_qiskit.data.haar import haar_states
from qnfl_qiskit.data.io.set_arrays import SetArrays, write_set
from qnfl_qiskit.data.states import EXACT, chosen_samples
from qnfl_qiskit.storage.identity import fingerprint
from qnfl_qiskit.support.display import Summary
from qnfl_qiskit.support.errors import InputError, check_count, check_share
from qnfl_qiskit.support.limits import MAX_LINE_QUBITS, MAX_SYSTEM_QUBITS
from qnfl_qiskit.support.seeds import Seed, stream
from qnfl_qiskit.support.threads import blas_on_one_thread
from qnfl_qiskit.unitaries import as_target

if TYPE_CHECKING:
    from qiskit import QuantumCircuit

HELD_OUT_SAMPLES = 4
MAX_SAMPLES = 10_000

States = tuple[MatrixProductState, ...]


class ChainSet(Summary):
    """Pairs of matrix product states on a line of qubits, without a reference.

    Attributes:
        inputs, outputs: The states, each a `MatrixProductState`.
        truncation_error: An estimate of the largest infidelity between a pair and the exact one.
            It is also the `loss_floor`.
        target_circuit: The target, if it is known. It has no matrix, so `target` is None.
    """

    reference_qubits = 0
    floor = 0.0
    has_phases = False
    precision = EXACT
    target = None
    target_circuit: QuantumCircuit | None = None

    def __init__(self, inputs: States, outputs: States, loss_floor: float = 0.0) -> None:
        self.inputs, self.outputs, self.loss_floor = inputs, outputs, loss_floor
        self.system_qubits = inputs[0].num_qubits
        self.dimension = 2**self.system_qubits

    @classmethod
    def from_states(cls, inputs: Any, outputs: Any, system_qubits: int) -> ChainSet:
        qubits = check_count("system_qubits", system_qubits, maximum=MAX_LINE_QUBITS)
        with blas_on_one_thread():
            given, input_errors = read_chain_states(inputs, "inputs", qubits)
            wanted, output_errors = read_chain_states(outputs, "outputs", qubits)
        if len(given) != len(wanted):
            raise InputError(
                f"There are {len(given):,} states in inputs, and {len(wanted):,} in outputs. "
                "Give one output for each input."
            )
        return cls(given, wanted, float((input_errors + output_errors).max()))

    @classmethod
    def from_target(cls, target: QuantumCircuit, inputs: Any) -> ChainSet:
        circuit = as_target(target)[1]
        assert circuit is not None
        with blas_on_one_thread():
            line = LineCircuit(circuit, "The target")
            given, _ = read_chain_states(inputs, "inputs", circuit.num_qubits)
            outputs, errors = zip(*line.apply(given), strict=True)
        data = cls(given, outputs, max(errors))
        data.target_circuit = circuit
        return data

    @classmethod
    def random(cls, target: QuantumCircuit, samples: int, rng: np.random.Generator) -> ChainSet:
        """Draw product states as the dense sets do, and apply the target."""
        factors = haar_states(samples * target.num_qubits, 2, rng).reshape(samples, -1, 2)
        return cls.from_target(target, [MatrixProductState.product(each) for each in factors])

    def __len__(self) -> int:
        return len(self.inputs)

    def __getitem__(self, which: Any) -> ChainSet:
        """Return some of the pairs, chosen by a slice, a number, a list of numbers or a mask."""
        chosen = chosen_samples(len(self), which)
        inputs, outputs = (tuple(side[j] for j in chosen) for side in (self.inputs, self.outputs))
        part = ChainSet(inputs, outputs, self.loss_floor)
        part.target_circuit = self.target_circuit
        return part

    @property
    def truncation_error(self) -> float:
        return self.loss_floor

    @property
    def bond_dimension(self) -> int:
        """The largest of all outputs."""
        return max(state.bond_dimension for state in self.outputs)

    @property
    def has_product_inputs(self) -> bool:
        return all(state.bond_dimension == 1 for state in self.inputs)

    @property
    def known_dimension(self) -> int:
        """At most. No shallow ansatz is sized by it."""
        return len(self)

    @cached_property
    def marks(self) -> np.ndarray:
        """Numbers `[side, sample, probe]` that tell states apart, whatever gauge and phase."""
        qubits = self.system_qubits
        probes = np.cos(np.arange(8 * qubits) ** 2.0).reshape(2, qubits, 2, 2) * np.exp(1j)
        probes = np.eye(2) + (probes - probes.conj().mT) / np.sqrt(qubits)
        with blas_on_one_thread():
            sides = self.inputs, self.outputs
            return np.array([[[s.expectation(p) for p in probes] for s in side] for side in sides])

    @property
    def fingerprint(self) -> str:
        """Machines differ in what truncation leaves, so fewer digits count than in dense sets."""
        return fingerprint(self.marks / 1000)

    def with_target(self, target: Any) -> ChainSet:
        """Return the same pairs with a target, from which commands draw held-out pairs."""
        data = copy.copy(self)
        data.target_circuit = as_target(target)[1]
        if data.target_circuit is None or data.target_circuit.num_qubits != self.system_qubits:
            raise InputError(
                f"target must be a circuit on the training set's {self.system_qubits} qubits. "
                "Check the target and system_qubits."
            )
        return data

    def with_noise(self, noise: float) -> ChainSet:
        if check_share("noise", noise):
            raise InputError(
                f"Past {MAX_SYSTEM_QUBITS} qubits all states are pure. Leave noise out, or use "
                "fewer qubits."
            )
        return self

    def loss_of_target(self) -> float:
        """Return its loss on the first pair, since each takes a simulation."""
        made = ChainSet.from_target(self.target_circuit, self.inputs[:1]).outputs[0]
        return 1 - abs(made.inner(self.outputs[0])) ** 2

    def held_out_for(self, seed: Seed, spare: Sequence[int] = ()) -> ChainSet | None:
        """Return pairs to stop and judge a run: new ones from the target, else the `spare` ones."""
        if self.target_circuit is None:
            return self[list(spare)] if len(spare) else None
        return ChainSet.random(self.target_circuit, HELD_OUT_SAMPLES, stream(seed, "held out"))

    def save(self, path: str | Path) -> None:
        """Write an `.npz` file with the pairs and their truncation error, but not the target."""
        states = as_array(self.inputs), as_array(self.outputs)
        write_set(path, SetArrays(*states, self.system_qubits, EXACT, self.loss_floor, ()))

    @property
    def geometry(self) -> NoReturn:
        raise InputError(
            f"This needs state vectors, which end at {MAX_SYSTEM_QUBITS} system qubits, and the "
            f"training set has {self.system_qubits}. Such a set can be trained on the backend "
            "'exact', and judged by held-out pairs."
        )

    input_matrices = output_matrices = states = geometry

    def as_dict(self) -> dict[str, Any]:
        names = "system_qubits reference_qubits bond_dimension truncation_error"
        return {"samples": len(self)} | {name: getattr(self, name) for name in names.split()}

    def _title(self) -> str:
        return "Training set"

    def _rows(self) -> Sequence[Sequence[str]]:
        return [*self.overview(), ("target", "unknown" if self.target_circuit is None else "known")]

    def overview(self) -> list[tuple[str, str]]:
        """Return the size, bond dimensions and truncation error as labelled lines of text."""
        bond = max(state.bond_dimension for state in self.inputs)
        states = "matrix product states of bond dimension up to {}"
        return [
            ("samples", f"{len(self):,}"),
            ("qubits", f"{self.system_qubits} on a line"),
            ("inputs", "product states" if bond == 1 else states.format(bond)),
            ("outputs", states.format(self.bond_dimension)),
            ("truncation error", f"{self.loss_floor:.0e}" if self.loss_floor else "none known"),
        ]


def check_chain_design(qubits: int, samples: int, structure: str) -> None:
    check_count("samples", samples, maximum=MAX_SAMPLES)
    if structure != "product":
        raise InputError(
            f"Entangled random inputs are for at most {MAX_SYSTEM_QUBITS} qubits, and the target "
            f"has {qubits}. Use the structure 'product', or give shallow circuits as inputs to "
            "TrainingSet.from_target."
        )
