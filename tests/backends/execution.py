"""What the stand-in does with a job: decode it with the client's own parts, and run it on Aer."""

import json
import zlib
from functools import cache
from importlib import import_module
from itertools import combinations
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np
from ibm_quantum_schemas.common import CompressedTensorModel
from qiskit import QuantumCircuit
from qiskit.primitives import DataBin, PubResult
from qiskit.transpiler.passes import GatesInBasis
from qiskit_aer import AerSimulator
from qiskit_aer.primitives import SamplerV2
from qiskit_ibm_runtime import fake_provider
from qiskit_ibm_runtime.options_models.simulator import SimulatorOptions
from qiskit_ibm_runtime.quantum_program.params_converters import QUANTUM_PROGRAM_PARAMS_CONVERTERS

from qnfl_qiskit.backends.devices import fake_device

executor = import_module("qiskit_ibm_runtime.fake_provider.executor.run_quantum_program")


class _PlaceByPlace:
    """Aer's sampler for circuits of any width: each register's light cone is simulated alone."""

    def __init__(self, seed):
        self._rng = np.random.default_rng(seed)

    @classmethod
    def from_backend(cls, _, seed):
        return cls(seed)

    def run(self, pubs):
        (pub,) = pubs
        angles = pub.parameter_values.as_array(pub.circuit.parameters)
        column = {parameter: n for n, parameter in enumerate(pub.circuit.parameters)}
        bits = {}
        for part in light_cones(pub.circuit):
            own = angles[..., [column[parameter] for parameter in part.parameters]]
            sampler = SamplerV2(seed=int(self._rng.integers(2**31)))
            bits |= sampler.run([(part, own)], shots=pub.shots).result()[0].data
        # In no particular order, as a service may return them.
        data = DataBin(**dict(sorted(bits.items(), reverse=True)))
        return SimpleNamespace(result=lambda: [PubResult(data)])


def light_cones(circuit):
    """Return for each register the gates that can reach it, on their qubits alone."""
    steps = [step for step in circuit.data if step.name != "barrier"]
    for register in circuit.cregs:
        qubits, kept = {}, []
        for step in reversed(steps):
            if any(bit in register for bit in step.clbits) or qubits.keys() & set(step.qubits):
                qubits |= dict.fromkeys(step.qubits)
                kept.append(step)
        part = QuantumCircuit(list(qubits), register)
        for step in reversed(kept):
            part._append(step)
        yield part


@cache
def snapshot(device, part):
    """Return the configuration or the properties of ibm_NAME, which are fake_NAME's."""
    name = device.removeprefix("ibm_")
    file = f"{'conf' if part == 'configuration' else 'props'}_{name}.json"
    content = json.loads((Path(fake_provider.__path__[0]) / "backends" / name / file).read_bytes())
    return json.dumps({**content, "backend_name": device})


def decode(params):
    converter = QUANTUM_PROGRAM_PARAMS_CONVERTERS[params["schema_version"]]
    program, _ = converter.decoder(converter.model.model_validate(params))
    return program


def shot_count(params):
    program = decode(params)
    return program.shots * sum(item.size() for item in program.items)


def check_on_device(request):
    """Check a job by Qiskit's own pass, and return the most circuits that it runs side by side."""
    target = fake_device(request["backend"].replace("ibm_", "fake_")).target
    distances, most = target.build_coupling_map().distance_matrix, 0
    for item in decode(request["params"]).items:
        check, circuit = GatesInBasis(target=target), item.circuit
        check(circuit)
        assert check.property_set["all_gates_in_basis"]
        places = [[circuit.find_bit(q).index for q in cone.qubits] for cone in light_cones(circuit)]
        assert all(distances[np.ix_(a, b)].min() >= 2 for a, b in combinations(places, 2))
        most = max(most, len(places))
    return most


def execute(params, runs):
    """Return the results as the service would. `runs` counts how often each request has run."""
    program = decode(params)
    seed = program.shots
    for item in program.items:
        if hasattr(item, "samplex"):
            item.samplex.finalize()
        else:
            seed = zlib.crc32(np.round(item.circuit_arguments, 4) + 0.0, seed)
    runs[seed] += 1
    seed = int(np.random.default_rng([seed, runs[seed]]).integers(2**31))
    is_packed = any(len(item.circuit.cregs) > 1 for item in program.items)
    with mock.patch.object(executor, "AerSamplerV2", _PlaceByPlace if is_packed else SamplerV2):
        options = SimulatorOptions(seed_simulator=seed)
        result = executor.run_quantum_program(AerSimulator(), program, options)
    data = [
        {"results": {name: _tensor(bits) for name, bits in item.items()}, "metadata": {}}
        for item in result
    ]
    echoed = {key: params["quantum_program"][key] for key in ("passthrough_data", "semantic_role")}
    return json.dumps(
        {"schema_version": "v2.0", "data": data, "metadata": {"chunk_timing": []}, **echoed}
    )


def _tensor(bits):
    return CompressedTensorModel.from_numpy(bits).model_dump(mode="json")
