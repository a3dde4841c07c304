"""A device's noise on the few qubits that a circuit uses.

The whole device's model takes seconds to build, and seconds more to load for every job.
"""

from qiskit import QuantumCircuit
from qiskit.circuit import Qubit
from qiskit.transpiler import Target
from qiskit_aer.noise import NoiseModel
from qiskit_aer.noise.device import basic_device_gate_errors, basic_device_readout_errors


def used_qubits(circuit: QuantumCircuit) -> list[Qubit]:
    used = {qubit for step in circuit.data if not step.is_directive() for qubit in step.qubits}
    return [qubit for qubit in circuit.qubits if qubit in used]


def with_own_noise(circuit: QuantumCircuit, target: Target) -> tuple[QuantumCircuit, NoiseModel]:
    """Return a compiled circuit without its idle qubits, and the noise of the gates it uses."""
    used = used_qubits(circuit)
    physical = [circuit.find_bit(qubit).index for qubit in used]
    small = QuantumCircuit(used, *circuit.cregs)
    gates: dict[str, set[tuple[int, ...]]] = {}
    for step in circuit.data:
        if not step.is_directive():
            small._append(step)
            place = tuple(small.find_bit(qubit).index for qubit in step.qubits)
            gates.setdefault(step.name, set()).add(place)

    properties = target.qubit_properties
    patch = Target(
        num_qubits=len(used),
        qubit_properties=properties and [properties[index] for index in physical],
    )
    for name, places in gates.items():
        patch.add_instruction(
            target.operation_from_name(name),
            {at: target[name][tuple(physical[i] for i in at)] for at in sorted(places)},
        )
    noise = NoiseModel(basis_gates=list(gates))
    for qubits, error in basic_device_readout_errors(target=patch):
        noise.add_readout_error(error, qubits)
    for name, qubits, error in basic_device_gate_errors(target=patch):
        noise.add_quantum_error(error, name, qubits)
    return small, noise
