"""The same ring ansatz and loss in other libraries: `pip install jax qulacs bqskit`."""

import functools

import numpy as np


def ring(qubits):
    return [(q, (q + 1) % qubits) for q in range(qubits)]


def jax_loss(data, layers):
    """complex128, `jit` and `scan`, on the known subspace; a layer is two Kronecker factors."""
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_enable_x64", True)
    qubits, basis = data.system_qubits, data.geometry.basis
    d, k = basis.shape
    low_qubits = qubits // 2
    weights = jnp.asarray(data.output_matrices.conj() @ (basis.conj().T @ data.input_matrices).mT)
    source = np.arange(d)
    for control, target in reversed(ring(qubits)):
        source = source ^ ((source >> control & 1) << target)

    def kronecker(gates):
        return functools.reduce(jax.vmap(jnp.kron), list(jnp.moveaxis(gates, 1, 0))[::-1])

    def layer(state, factors):
        high, low = factors
        state = (high @ state.reshape(len(high), -1)).reshape(len(high), len(low), k)
        state = jnp.einsum("ab,hbk->hak", low, state).reshape(d, k)
        return state.at[source].get(unique_indices=True, mode="promise_in_bounds"), None

    def loss(x):
        theta, phi, lam = jnp.moveaxis(x.reshape(layers, qubits, 3), 2, 0)
        cos, sin = jnp.cos(theta / 2), jnp.sin(theta / 2)
        left, right = jnp.exp(1j * phi), jnp.exp(1j * lam)
        gates = jnp.stack([cos, -right * sin, left * sin, left * right * cos], -1)
        gates = gates.reshape(layers, qubits, 2, 2)
        factors = kronecker(gates[:, low_qubits:]), kronecker(gates[:, :low_qubits])
        state, _ = jax.lax.scan(layer, jnp.asarray(basis, complex), factors)
        return 1 - jnp.mean(jnp.abs(weights.reshape(len(data), -1) @ state.ravel()) ** 2)

    compiled = jax.jit(jax.value_and_grad(loss))

    def value_and_gradient(x):
        value, gradient = compiled(x)
        return float(value), np.asarray(gradient)

    return value_and_gradient


def qulacs_loss(data, layers):
    """`backprop_inner_product` on one maximally entangled pair, its cheapest form of k = d."""
    from qulacs import ParametricQuantumCircuit, QuantumState
    from qulacs.state import inner_product

    qubits, width = data.system_qubits, data.system_qubits + data.reference_qubits
    # Backpropagation starts from all zeros, so the circuit makes the Bell pairs itself.
    circuit = ParametricQuantumCircuit(width)
    for qubit in range(qubits):
        circuit.add_H_gate(qubit)
        circuit.add_CNOT_gate(qubit, qubits + qubit)
    for _ in range(layers):
        for qubit in range(qubits):
            circuit.add_parametric_RZ_gate(qubit, 0)
            circuit.add_parametric_RY_gate(qubit, 0)
            circuit.add_parametric_RZ_gate(qubit, 0)
        for control, target in ring(qubits):
            circuit.add_CNOT_gate(control, target)
    order = np.arange(3 * qubits * layers).reshape(-1, 3)[:, [2, 0, 1]].ravel()
    wanted = data.outputs[0].data

    def value_and_gradient(x):
        for position, angle in enumerate(-x[order]):
            circuit.set_parameter(position, angle)
        state, output = QuantumState(width), QuantumState(width)
        circuit.update_quantum_state(state)
        output.load(wanted)
        overlap = inner_product(output, state)
        output.multiply_coef(overlap)
        gradient = np.empty(len(x))
        gradient[order] = 2 * np.array(circuit.backprop_inner_product(output))
        return 1 - abs(overlap) ** 2, gradient

    return value_and_gradient


def qfactor_fit(target, layers, start):
    """Return a call that runs BQSKit's QFactor to a loss of 1e-6, and gives the loss reached."""
    from bqskit import Circuit
    from bqskit.ir.gates import CNOTGate, U3Gate, VariableUnitaryGate
    from bqskit.ir.opt.instantiaters import QFactor
    from bqskit.qis import UnitaryMatrix

    qubits = len(target).bit_length() - 1
    circuit = Circuit(qubits)
    for layer in start.reshape(layers, qubits, 3):
        for qubit, angles in enumerate(layer):
            gate = VariableUnitaryGate(1)
            circuit.append_gate(gate, qubit, gate.get_params(U3Gate().get_unitary(angles)))
        for pair in ring(qubits):
            circuit.append_gate(CNOTGate(), pair)
    # Its distance is 1 - |trace| / d, which is half the loss.
    solver = QFactor(dist_tol=5e-7, min_iters=0)

    def fit():
        found = solver.instantiate(circuit, UnitaryMatrix(target), np.array(circuit.params))
        return lambda: 1 - abs(np.vdot(target, circuit.get_unitary(found)) / len(target)) ** 2

    return fit
