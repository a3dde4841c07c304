import os

import pytest

from tests.backends.loopback import guard_sockets
from tests.backends.stand_in import ibm
from tests.devices import fez, small_device
from tests.studies.helpers import inline

__all__ = ["fez", "ibm", "inline", "small_device"]

guard_sockets()


@pytest.fixture(autouse=True)
def no_account(monkeypatch, tmp_path_factory):
    """No test sees the developer's saved IBM account or key."""
    home = tmp_path_factory.getbasetemp() / "home"
    home.mkdir(exist_ok=True)
    monkeypatch.setenv("HOME", str(home))
    for name in [name for name in os.environ if name.startswith("QISKIT_IBM_")]:
        monkeypatch.delenv(name)
