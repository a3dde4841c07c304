"""A circuit on a line, run by Aer's own matrix product states."""

import numpy as np
from qiskit import QuantumCircuit
from qiskit_aer import AerSimulator
from qiskit_aer.library import SaveMatrixProductState, SetMatrixProductState

from qnfl_qiskit.compiling.native import for_aer, succeeded
from qnfl_qiskit.data.chain.mps import MatrixProductState, canonical
from qnfl_qiskit.data.chain.states import tensors_from_aer

_CUTOFF = 1e-12
_QUICK_BOND = 48


def evolved_on_aer(
    state: MatrixProductState, circuit: QuantumCircuit, max_bond: int = _QUICK_BOND
) -> MatrixProductState | None:
    """Return what Aer makes of the state, or None if that needs `max_bond`, and so is not exact."""
    amplitudes = [np.sqrt(weights) for weights in state.weights[1:]]
    gammas = [tuple((t / a).swapaxes(0, 1)) for t, a in zip(state.tensors, amplitudes, strict=True)]
    whole = QuantumCircuit(state.num_qubits)
    whole.append(SetMatrixProductState((gammas, amplitudes[:-1])), whole.qubits)
    whole.compose(for_aer(circuit), inplace=True)
    whole.append(SaveMatrixProductState(whole.num_qubits, "made"), whole.qubits)
    simulator = AerSimulator(
        method="matrix_product_state",
        matrix_product_state_truncation_threshold=_CUTOFF,
        matrix_product_state_max_bond_dimension=max_bond,
        max_parallel_threads=1,
        max_memory_mb=-1,  # Aer's own estimate ignores the cap on the bond, and can be petabytes
    )
    result = succeeded(simulator.run(whole, shots=1).result())
    made = canonical(tensors_from_aer(*result.data()["made"]))[0]
    return made if made.bond_dimension < max_bond else None
