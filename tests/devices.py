import pytest
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.transpiler import CouplingMap


@pytest.fixture(scope="session")
def fez():
    from qiskit_ibm_runtime.fake_provider import FakeFez

    return FakeFez().target


@pytest.fixture(scope="session")
def small_device():
    """Heavy-hex with one-way ECR gates, on which searches are quick."""
    edges = CouplingMap.from_heavy_hex(3, bidirectional=False)
    return GenericBackendV2(19, ["ecr", "rz", "sx", "x"], coupling_map=edges, seed=1).target
