"""What a device model needs of an IBM device.

A named one is read from the client's files, since importing the client and building its backend
take longer than a small training does.
"""

import json
from functools import cache
from typing import Any, NamedTuple

from qiskit.circuit import Instruction
from qiskit.circuit.library import get_standard_gate_name_mapping
from qiskit.providers import BackendV2
from qiskit.transpiler import InstructionProperties, QubitProperties, Target
from qiskit.utils import apply_prefix

from qnfl_qiskit.backends.devices import USUAL_REPETITION_DELAY, repetition_delay, snapshot_files


class Snapshot(NamedTuple):
    name: str
    target: Target
    repetition_delay: float

    @classmethod
    def of(cls, device: str | BackendV2) -> "Snapshot":
        if isinstance(device, str):
            return _read(device)
        return cls(device.name, device.target, repetition_delay(device))


@cache
def _read(name: str) -> Snapshot:
    layout, calibration = (json.loads(file.read_bytes()) for file in snapshot_files(name))
    qubits = list(map(_figures, calibration["qubits"]))
    target = Target(
        num_qubits=layout["n_qubits"],
        qubit_properties=[QubitProperties(*map(q.get, ("T1", "T2", "frequency"))) for q in qubits],
    )
    standard = get_standard_gate_name_mapping()
    for operation, places in _operations(layout, calibration["gates"], qubits).items():
        target.add_instruction(standard.get(operation, Instruction(operation, 1, 0, [])), places)
    microseconds = layout.get("default_rep_delay")
    delay = USUAL_REPETITION_DELAY if microseconds is None else microseconds * 1e-6
    return Snapshot(name, target, delay)


def _operations(layout: dict, gates: list[dict], qubits: list[dict]) -> dict[str, dict]:
    """Return where each operation runs, with its duration and error there if those are known."""
    extra = [each["name"] for each in layout.get("instruction_signatures", ())]
    coupled = {gate["name"]: gate.get("coupling_map") or () for gate in layout["gates"]}
    operations: dict[str, dict] = {
        name: dict.fromkeys(map(tuple, coupled.get(name, ())))
        for name in (*layout["basis_gates"], "reset", *extra)
    }
    for gate in gates:
        if gate["gate"] in operations:
            figures = _figures(gate["parameters"])
            known = InstructionProperties(figures.get("gate_length"), figures.get("gate_error"))
            operations[gate["gate"]][tuple(gate["qubits"])] = known
    operations["measure"] = {
        (number,): InstructionProperties(qubit.get("readout_length"), qubit.get("readout_error"))
        for number, qubit in enumerate(qubits)
    }
    return {name: places for name, places in operations.items() if places}


def _figures(entries: list[dict[str, Any]]) -> dict[str, float]:
    return {each["name"]: apply_prefix(each["value"], each["unit"]) for each in entries}
