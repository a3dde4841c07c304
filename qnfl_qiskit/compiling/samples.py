"""The two preparation circuits of each training pair, on no more reference qubits than it needs."""

from dataclasses import dataclass, replace

import numpy as np
from qiskit import QuantumCircuit

from qnfl_qiskit.circuits.overlap import OverlapTest
from qnfl_qiskit.circuits.synthesis import TOLERANCE, applied, flattened, qubits_for
from qnfl_qiskit.compiling.fitting import may_be_shorter
from qnfl_qiskit.compiling.preparation import empty_circuit, leading_count, prepare_matrix
from qnfl_qiskit.data.training_set import TrainingSet
from qnfl_qiskit.support.errors import InputError
from qnfl_qiskit.support.linalg import nearest_isometry

# Cutting this much probability from a pair moves its fidelity by at most four times as much.
_NEGLIGIBLE_ON_DEVICES = 2e-7
_NEGLIGIBLE_ON_SIMULATORS = 1e-13
_ROUNDING = 1e-24
_SHARING_MARGIN = 1.2


@dataclass(frozen=True)
class SamplePair:
    """Circuits for an input and its output, which give every ansatz the pair's own fidelity.

    Attributes:
        input_matrix, output_matrix: What the circuits prepare, system index by reference index.
        target: The target's circuit, if the output's is the input's and then that.
    """

    input_matrix: np.ndarray
    output_matrix: np.ndarray
    input_circuit: QuantumCircuit
    output_circuit: QuantumCircuit
    target: QuantumCircuit | None = None
    is_given: bool = False

    @property
    def source(self) -> str:
        if self.target is not None:
            return "the target's circuit"
        return "the outputs' own circuits" if self.is_given else "state preparation"


def sample_pairs(data: TrainingSet, fit: bool = True, as_written: bool = False) -> list[SamplePair]:
    """Return the circuits of every pair: the shortest we know, or with `fit=False` the quickest.

    `as_written` takes each input through the target's circuit, behind barriers.
    """
    if not fit and not as_written:
        return [_prepared(*_cut(data, index, fit), fit) for index in range(len(data))]
    target = None if data.target_circuit is None else flattened(data.target_circuit)
    if as_written and target is not None:
        target = _between_barriers(target)
        return [min(_through_target(data, i, target, fit), key=_length) for i in range(len(data))]
    first = _shortest_pair(data, 0, target)
    if target is not None and len(data) > 1 and data.has_product_inputs:
        # One circuit can then serve all samples, which is worth a few gates.
        shared = _shortest_pair(data, 0, target, is_settled=True)
        if shared.target is not None and _length(shared) <= _SHARING_MARGIN * _length(first):
            return [shared, *(_shortest_pair(data, i, target, True) for i in range(1, len(data)))]
    return [first, *(_shortest_pair(data, index, target) for index in range(1, len(data)))]


def check_as_written(data: TrainingSet) -> None:
    if data.target_circuit is None or data.target is None:
        raise InputError(
            "as_written runs the target's circuit, and these data have none. Give the target as a "
            "circuit, or leave as_written out."
        )
    if data.loss_of(data.target) > max(1e-9, data.loss_floor):
        raise InputError(
            "as_written runs the target's circuit, which does not give these pairs' outputs. Make "
            "the pairs from the target, or leave as_written out."
        )


def through(pair: SamplePair, target: QuantumCircuit) -> SamplePair:
    """Return the pair whose output comes from running this circuit on the input."""
    circuit = pair.input_circuit.compose(target, range(target.num_qubits))
    return replace(pair, output_circuit=circuit, target=target, is_given=False)


def loss_body(pair: SamplePair, ansatz: QuantumCircuit) -> QuantumCircuit:
    """Return the input's preparation, followed by the ansatz on the system."""
    body = pair.input_circuit.copy()
    body.barrier()
    body.compose(ansatz, range(ansatz.num_qubits), inplace=True, copy=False)
    return body


def loss_circuit(pair: SamplePair, ansatz: QuantumCircuit, test: OverlapTest) -> QuantumCircuit:
    """Return the circuit that measures the ansatz's fidelity on this pair."""
    body = loss_body(pair, ansatz)
    return test.circuit(body, range(body.num_qubits), pair.output_circuit)


def floor_pair(pair: SamplePair, unitary: np.ndarray, fit: bool = True) -> SamplePair:
    """Return the pair whose output is `unitary` on the input, so that its true loss is 0 there."""
    outputs = unitary @ pair.input_matrix
    return SamplePair(pair.input_matrix, outputs, pair.input_circuit, prepare_matrix(outputs, fit))


def _shortest_pair(
    data: TrainingSet, index: int, target: QuantumCircuit | None, is_settled: bool = False
) -> SamplePair:
    """Choose among our preparations and the circuits as which states or target were given."""
    inputs, outputs = data.input_matrices[index], data.output_matrices[index]
    cut, by_target = _cut(data, index, fit=True), []
    # Outputs can be noisy although a target is known, and then its circuit does not give them.
    if target is not None and _same_state(applied(target, inputs), outputs):
        by_target = _through_target(data, index, target, fit=True)
        if is_settled or not may_be_shorter(cut[1], target.num_nonlocal_gates()):
            return min(by_target, key=_length)
    pairs = [_prepared(*cut, fit=True)]
    if (given_input := _verified(data.input_circuits[index], inputs)) is not None:
        given = _verified(data.output_circuits[index], outputs)
        output = prepare_matrix(outputs) if given is None else given
        pairs.append(SamplePair(inputs, outputs, given_input, output, is_given=given is not None))
    return min(pairs + by_target, key=_length)


def _through_target(
    data: TrainingSet, index: int, target: QuantumCircuit, fit: bool
) -> list[SamplePair]:
    """Return the pair with our preparation of its input, and with the user's if there is one."""
    cut, own = _cut(data, index, fit), (data.input_matrices[index], data.output_matrices[index])
    circuits = prepare_matrix(cut[0], fit), _verified(data.input_circuits[index], own[0])
    return [
        through(SamplePair(*matrices, circuit, circuit), target)
        for matrices, circuit in zip((cut, own), circuits, strict=True)
        if circuit is not None
    ]


def _between_barriers(flat: QuantumCircuit) -> QuantumCircuit:
    walled = QuantumCircuit(flat.num_qubits)
    walled.barrier()
    walled.compose(flat, inplace=True)
    walled.barrier()
    return walled


def _prepared(inputs: np.ndarray, outputs: np.ndarray, fit: bool) -> SamplePair:
    return SamplePair(inputs, outputs, prepare_matrix(inputs, fit), prepare_matrix(outputs, fit))


def _cut(data: TrainingSet, index: int, fit: bool) -> tuple[np.ndarray, np.ndarray]:
    """Turn both references into the input's Schmidt basis, and drop what the input leaves empty."""
    inputs, outputs = data.input_matrices[index], data.output_matrices[index]
    negligible = _NEGLIGIBLE_ON_DEVICES if fit else _NEGLIGIBLE_ON_SIMULATORS
    left, amplitudes, right = np.linalg.svd(inputs, full_matrices=False)
    # A faint part of the input still counts where the output has much to meet it with.
    for dropped in (negligible, _ROUNDING):
        rank = leading_count(amplitudes, np.sqrt(dropped))
        turn = right[:rank].conj().T @ _fixed_gauge(left[:, :rank], amplitudes[:rank])
        beyond = np.linalg.norm(outputs) ** 2 - np.linalg.norm(outputs @ turn) ** 2
        if beyond <= negligible:
            break
    inputs, outputs = inputs @ turn, outputs @ turn
    # What the output holds beyond the input's reference overlaps nothing, whatever the ansatz:
    # only its weight counts, and one more column can carry that.
    if beyond > negligible:
        outputs = np.column_stack([outputs, np.sqrt(beyond) * left[:, 0]])
    columns = 2 ** qubits_for(outputs.shape[1])
    inputs, outputs = (
        np.pad(matrix, ((0, 0), (0, columns - matrix.shape[1]))) / np.linalg.norm(matrix)
        for matrix in (inputs, outputs)
    )
    return inputs, outputs


def _fixed_gauge(basis: np.ndarray, amplitudes: np.ndarray) -> np.ndarray:
    """Return the unitary that takes Schmidt vectors as near to the standard basis as they can go.

    Vectors of equal amplitude may be mixed. So the result does not depend on the SVD's whims, and
    a maximally entangled input becomes plain Bell pairs.
    """
    gauge = np.zeros((len(amplitudes), len(amplitudes)), dtype=complex)
    steps = np.flatnonzero(-np.diff(amplitudes) > TOLERANCE / 1000) + 1
    for start, stop in zip([0, *steps], [*steps, len(amplitudes)], strict=True):
        gauge[start:stop, start:stop] = nearest_isometry(basis[start:stop, start:stop].conj().T)
    return gauge


def _verified(circuit: QuantumCircuit | None, matrix: np.ndarray) -> QuantumCircuit | None:
    """Return the user's circuit in elementary gates, if these do prepare the state."""
    if circuit is None:
        return None
    flat = empty_circuit(*map(qubits_for, matrix.shape))
    flat.compose(flattened(circuit), inplace=True, copy=False)
    made = applied(flat, np.eye(matrix.size, 1)).reshape(-1, len(matrix)).T
    return flat if _same_state(made, matrix) else None


def _same_state(made: np.ndarray, wanted: np.ndarray) -> bool:
    phase = np.exp(1j * np.angle(np.vdot(made, wanted)))
    return bool(np.linalg.norm(made * phase - wanted) <= TOLERANCE)


def _length(pair: SamplePair) -> int:
    """Estimate a pair's CNOTs on a device, where distant qubits and each comparison cost more."""
    system_qubits = qubits_for(len(pair.input_matrix))
    length = 2 * pair.input_circuit.num_qubits
    for circuit in (pair.input_circuit, pair.output_circuit):
        for gate in circuit.get_instructions("cx"):
            low, high = sorted(circuit.find_bit(qubit).index for qubit in gate.qubits)
            length += 1 if high - low == 1 or high == low + system_qubits else 3
    return length
