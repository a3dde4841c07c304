"""The two preparation circuits of each training pair, on no more reference qubits than it needs."""

from dataclasses import dataclass, replace

import numpy as np
from qiskit import QuantumCircuit

from qnfl_qiskit.circuits.overlap import OverlapTest
from qnfl_qiskit.circuits.synthesis import TOLERANCE, applied, flattened, qubits_for
from qnfl_qiskit.compiling.preparation import empty_circuit, leading_count, prepare_matrix
from qnfl_qiskit.data.training_set import TrainingSet
from qnfl_qiskit.support.linalg import nearest_isometry

# Cutting this much probability from a pair moves its fidelity by at most four times as much.
_NEGLIGIBLE_ON_DEVICES = 2e-7
_NEGLIGIBLE_ON_SIMULATORS = 1e-13
_ROUNDING = 1e-24


@dataclass(frozen=True)
class SamplePair:
    """Circuits for an input and its output, which give every ansatz the pair's own fidelity.

    `input_matrix` is what `input_circuit` prepares, system index by reference index.
    """

    input_matrix: np.ndarray
    input_circuit: QuantumCircuit
    output_circuit: QuantumCircuit


def sample_pairs(data: TrainingSet, fit: bool = True) -> list[SamplePair]:
    """Return the circuits of every pair: the shortest we know, or with `fit=False` the quickest."""
    if not fit:
        return [_cut_pair(data, index, fit) for index in range(len(data))]
    target = None if data.target_circuit is None else flattened(data.target_circuit)
    return [_shortest_pair(data, index, target) for index in range(len(data))]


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
    return replace(pair, output_circuit=prepare_matrix(unitary @ pair.input_matrix, fit))


def _shortest_pair(data: TrainingSet, index: int, target: QuantumCircuit | None) -> SamplePair:
    """Choose among our preparations and the circuits as which states or target were given."""
    inputs, outputs = data.input_matrices[index], data.output_matrices[index]
    pairs = [_cut_pair(data, index, fit=True)]
    given_input = _verified(data.input_circuits[index], inputs)
    if given_input is not None:
        given_output = _verified(data.output_circuits[index], outputs)
        output = prepare_matrix(outputs) if given_output is None else given_output
        pairs.append(SamplePair(inputs, given_input, output))
    # Outputs can be noisy although a target is known, and then its circuit does not give them.
    if target is not None and _same_state(applied(target, inputs), outputs):
        system = range(data.system_qubits)
        pairs += [
            replace(pair, output_circuit=pair.input_circuit.compose(target, system))
            for pair in pairs
        ]
    return min(pairs, key=_length)


def _cut_pair(data: TrainingSet, index: int, fit: bool) -> SamplePair:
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
    return SamplePair(inputs, prepare_matrix(inputs, fit), prepare_matrix(outputs, fit))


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
