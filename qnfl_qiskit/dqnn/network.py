"""The dissipative network: its widths, its angles, and what it does to a state."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from qiskit import QuantumCircuit, QuantumRegister
from qiskit.quantum_info import Choi, DensityMatrix

from qnfl_qiskit.channels import as_kraus, choi_matrix
from qnfl_qiskit.data.densities import blocks
from qnfl_qiskit.dqnn.composite import (
    as_angle_matrices,
    composite_columns,
    composite_gradient,
    composite_unitary,
    draw_parameters,
    factorize,
)
from qnfl_qiskit.dqnn.layers import Chain
from qnfl_qiskit.dqnn.pairs import as_pairs, as_states, operator_rows
from qnfl_qiskit.dqnn.synthesis import layer_circuit
from qnfl_qiskit.support.display import Summary
from qnfl_qiskit.support.errors import InputError
from qnfl_qiskit.support.seeds import Seed, stream
from qnfl_qiskit.widths import check_widths, format_widths, has_circuit, stack_shapes

_PASS_THROUGH_NOISE = 0.5
_UNITARY = 1e-9  # only an isometry's Choi matrix has the squared norm d^2


class Network(Summary):
    """A network with `widths` qubits in its layers, such as (2, 2, 2) or "2-2-2".

    Every qubit after the input layer has one perceptron: a unitary on that qubit, which starts in
    |0>, and on the whole layer before, which is then discarded. `parameters` holds one real matrix
    L per perceptron (see `composite_unitary`), in the order in which they act. After a layer of m
    qubits L has 2^(m+1) rows, and the perceptron's own qubit is the lowest bit of the index.
    """

    def __init__(self, widths: Sequence[int] | str, parameters: Iterable[ArrayLike]) -> None:
        self.widths = check_widths(widths)
        matrices = list(parameters) if isinstance(parameters, Iterable) else []
        sizes = [d for count, d, _ in stack_shapes(self.widths) for _ in range(count)]
        if len(matrices) != len(sizes):
            raise InputError(
                f"parameters: a {format_widths(self.widths)} network needs {len(sizes)} matrices, "
                f"one per perceptron, not {len(matrices)}."
            )
        checked = [as_angle_matrices(L, f"parameters[{p}]") for p, L in enumerate(matrices)]
        for p, (matrix, d) in enumerate(zip(checked, sizes, strict=True)):
            if matrix.shape != (d, d):
                raise InputError(f"parameters[{p}] must have shape {(d, d)}, not {matrix.shape}.")
        self.angles = np.concatenate([matrix.ravel() for matrix in checked])
        self.angles.flags.writeable = False
        self._stacks = split(self.angles, stack_shapes(self.widths))

    @classmethod
    def random(cls, widths: Sequence[int] | str, seed: Seed = None) -> "Network":
        """Draw every perceptron from the Haar measure."""
        rng = stream(seed, "start")
        shapes = stack_shapes(check_widths(widths))
        return cls(widths, [L for n, d, _ in shapes for L in draw_parameters((n,), d, rng)])

    @classmethod
    def pass_through(cls, widths: Sequence[int] | str, seed: Seed = None) -> "Network":
        """Draw a network in which each qubit nearly takes over the state of the one before it.

        A Haar-random layer erases most of its input, so that the gradient of a deep random network
        vanishes. Here the input reaches the output at any depth.
        """
        widths, rng = check_widths(widths), stream(seed, "start")
        stacks = []
        for count, d, _ in stack_shapes(widths):
            noise = rng.standard_normal((count, d, d)).view(complex)
            stack = noise * _PASS_THROUGH_NOISE / np.sqrt(2 * d * sum(widths[1:]))
            levels = np.arange(d // 2)
            for j, isometry in enumerate(stack):
                isometry[2 * (levels & ~(1 << j)) + (levels >> j & 1), levels] += 1
            stacks.append(stack)
        return nearest_network(widths, stacks)

    @classmethod
    def from_angles(cls, widths: Sequence[int] | str, angles: ArrayLike) -> "Network":
        """Rebuild a network from its flat `angles`, which are also what a callback receives."""
        shapes, flat = stack_shapes(check_widths(widths)), np.asarray(angles)
        size = sum(np.prod(shape) for shape in shapes)
        if flat.shape != (size,):
            raise InputError(f"angles: these widths need {size:,} numbers, not shape {flat.shape}.")
        return cls(widths, [L for stack in split(flat, shapes) for L in stack])

    @property
    def parameters(self) -> list[np.ndarray]:
        """The matrices L, read-only. Many of them give one channel, so compare outputs instead."""
        return [L for stack in self._stacks for L in stack]

    @property
    def unitaries(self) -> list[np.ndarray]:
        """The perceptrons' unitaries."""
        return [unitary for stack in self._stacks for unitary in composite_unitary(stack)]

    @cached_property
    def chain(self) -> Chain:
        return chain_of(self._stacks)

    def output(self, state: object) -> DensityMatrix:
        """Return the output layer's state for a vector, a density matrix or a circuit."""
        rows = operator_rows(as_states([state], "state", self.widths[0]))
        return DensityMatrix(self.chain.forward(rows).reshape(2 ** self.widths[-1], -1))

    def channel(self) -> Choi:
        """Return the map from the input layer to the output layer, as a Qiskit channel."""
        first, last = self.widths[0], self.widths[-1]
        return Choi(self.chain.choi(), input_dims=(2,) * first, output_dims=(2,) * last)

    def distance(self, target: object) -> float:
        """Return the Frobenius norm of its Choi matrix minus that of a channel or a unitary."""
        return float(
            np.linalg.norm(self.chain.choi() - choi_matrix(target_for(self.widths, target)))
        )

    def risk(self, target: object) -> float:
        """Return the mean loss on Haar-random pure inputs, with the outputs that `target` gives.

        For a unitary that is 1 minus the average gate fidelity, as in `qnfl.risk`.
        """
        operators, d = target_for(self.widths, target), 2 ** self.widths[0]
        own, wanted = self.chain.choi(), choi_matrix(operators)
        # The mean of |psi><psi| twice over is (1 + swap) / (d (d + 1)). The 1 meets these outputs.
        made, given = (np.trace(blocks(each[None], len(each) // d)[0]) for each in (own, wanted))
        if np.vdot(wanted, wanted).real > d * d - _UNITARY:
            overlaps = float((np.vdot(wanted, own) + np.vdot(given, made)).real)
            return max(0.0, 1 - overlaps / (d * (d + 1)))
        squares = np.linalg.norm(own - wanted) ** 2 + np.linalg.norm(made - given) ** 2
        return float(squares / (2 * d * (d + 1)))

    def cost(self, inputs: object, outputs: object = None) -> float:
        """Return the mean cost on pairs or a training set. Higher is better, and 1 is perfect.

        It is the fidelity with pure outputs, and 1 - Tr(rho - sigma)^2 / 2 if any is mixed.
        """
        return self.chain.cost(as_pairs(inputs, outputs, self.widths).moments())

    def fidelities(self, inputs: object, outputs: object = None) -> np.ndarray:
        """Return each pair's fidelity."""
        return as_pairs(inputs, outputs, self.widths).fidelities(self.chain.forward)

    def gradient(self, inputs: object, outputs: object = None) -> list[np.ndarray]:
        """Return the cost's derivative in every angle, shaped like `parameters`."""
        _, cotangents = self.chain.cost_and_gradient(
            as_pairs(inputs, outputs, self.widths).moments()
        )
        return [L for stack in angle_gradients(self._stacks, self.chain, cotangents) for L in stack]

    def circuit(self) -> QuantumCircuit:
        """Return the network as u and cx gates, with a register per layer and the inputs first.

        The last register holds the output. The others end in states that mean nothing.
        """
        return self._circuit.copy()

    @property
    def cnots(self) -> int | None:
        """Those of `circuit()`; None where a layer is too wide for that to be of use."""
        return self._circuit.count_ops().get("cx", 0) if has_circuit(self.widths) else None

    @cached_property
    def _circuit(self) -> QuantumCircuit:
        circuit = empty_circuit(self.widths)
        for (before, after), stack in zip(pairwise(circuit.qregs), self._stacks, strict=True):
            layer = layer_circuit(composite_unitary(stack))
            circuit.compose(layer, [*before, *after], inplace=True)
        return circuit

    def as_dict(self) -> dict[str, Any]:
        return {"widths": list(self.widths), "parameters": [L.tolist() for L in self.parameters]}

    def _title(self) -> str:
        return f"Dissipative network {format_widths(self.widths)}"

    def _rows(self) -> list[tuple[str, str]]:
        return [
            ("qubits", str(sum(self.widths))),
            ("perceptrons", str(sum(self.widths[1:]))),
            ("angles", f"{self.angles.size:,}"),
        ]


def empty_circuit(widths: Sequence[int]) -> QuantumCircuit:
    names = ["source", *(f"hidden{i}" for i in range(1, len(widths) - 1)), "result"]
    return QuantumCircuit(*map(QuantumRegister, widths, names), name="dqnn")


def target_for(widths: Sequence[int], target: object) -> np.ndarray:
    """Return the Kraus operators of a channel or a unitary that fits these widths."""
    operators = as_kraus(target)
    outputs, inputs = (levels.bit_length() - 1 for levels in operators.shape[1:])
    if (inputs, outputs) != (widths[0], widths[-1]):
        raise InputError(
            f"target takes {inputs} qubits to {outputs}, and the network takes {widths[0]} to "
            f"{widths[-1]}. Check the target and the widths."
        )
    return operators


def nearest_network(widths: Sequence[int], stacks: Sequence[np.ndarray]) -> Network:
    """Return the network whose isometries are closest to these complex d x d/2 matrices."""

    def parameters(matrices: np.ndarray) -> np.ndarray:
        left, _, right = np.linalg.svd(matrices)
        image, complement = np.split(left, 2, axis=-1)
        return factorize(np.stack([image @ right, complement], axis=-1).reshape(left.shape))

    return Network(widths, [L for stack in by_size(parameters, stacks) for L in stack])


def chain_of(stacks: Sequence[np.ndarray]) -> Chain:
    """Return the channels of each layer's stack of matrices L."""
    return Chain(by_size(lambda L: composite_columns(L, np.eye(L.shape[-1])[:, ::2]), stacks))


def angle_gradients(
    stacks: Sequence[np.ndarray], chain: Chain, cotangents: Sequence[np.ndarray]
) -> list[np.ndarray]:
    """Turn the gradient in the isometries of `chain_of(stacks)` into the gradient in `stacks`."""
    return by_size(composite_gradient, stacks, chain.isometries, cotangents)


def by_size(function: Callable[..., np.ndarray], *lists: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Map over the layers, with one call for all whose matrices have one size: calls cost most."""
    first, results = lists[0], {}
    for d in {stack.shape[1] for stack in first}:
        layers = [i for i, stack in enumerate(first) if stack.shape[1] == d]
        joined = function(*(np.concatenate([stacks[i] for i in layers]) for stacks in lists))
        for i in layers:
            results[i], joined = joined[: len(first[i])], joined[len(first[i]) :]
    return [results[i] for i in range(len(first))]


def split(flat: np.ndarray, shapes: Sequence[tuple[int, int, int]]) -> list[np.ndarray]:
    """Cut a vector into views of these shapes."""
    ends = pairwise(accumulate((a * b * c for a, b, c in shapes), initial=0))
    return [
        flat[start:end].reshape(shape) for (start, end), shape in zip(ends, shapes, strict=True)
    ]
