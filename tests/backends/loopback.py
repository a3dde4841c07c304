"""Keeps IBM's client on this machine, and spares the tests its pauses."""

import os
import sys
import time
from functools import cache

_LOCAL_HOSTS = ("127.0.0.1", "::1", "localhost", "", None)


def check_event(event, arguments):
    """Raise on an audit event that would look up or reach any host but this one."""
    if event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    else:
        return
    if host not in _LOCAL_HOSTS:
        raise AssertionError(f"A test tried to reach {host}")


@cache
def guard_sockets():
    sys.addaudithook(check_event)


def confine_client(set_attribute):
    """Resolve every instance to the URL in the environment, and read accounts from HOME."""
    from qiskit_ibm_runtime.accounts import management
    from qiskit_ibm_runtime.api import client_parameters, session

    from qnfl_qiskit.backends.hardware import courier

    api = os.environ["QISKIT_IBM_URL"]
    accounts = os.path.join(os.environ["HOME"], ".qiskit", "qiskit-ibm.json")
    set_attribute(client_parameters, "default_runtime_url_resolver", lambda *_: api)
    set_attribute(management, "_DEFAULT_ACCOUNT_CONFIG_JSON_FILE", accounts)
    set_attribute(session.PostForcelistRetry, "get_backoff_time", lambda _: 0)
    set_attribute(courier, "pause", lambda seconds: time.sleep(0.001))
