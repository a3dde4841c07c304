"""What the stand-in does with a job: decode it with the client's own parts, and run it on Aer."""

import json
import zlib
from functools import cache
from pathlib import Path

import numpy as np
from ibm_quantum_schemas.common import CompressedTensorModel
from qiskit_aer import AerSimulator
from qiskit_ibm_runtime import fake_provider
from qiskit_ibm_runtime.fake_provider.executor.run_quantum_program import run_quantum_program
from qiskit_ibm_runtime.options_models.simulator import SimulatorOptions
from qiskit_ibm_runtime.quantum_program.params_converters import QUANTUM_PROGRAM_PARAMS_CONVERTERS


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
    result = run_quantum_program(AerSimulator(), program, SimulatorOptions(seed_simulator=seed))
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
