"""Python loads this at the start of every process that has the stand-in's environment."""

import os

try:
    from tests.backends.loopback import confine_client, guard_sockets

    guard_sockets()
    confine_client(setattr)
except BaseException as error:  # Python would only print it, and go on unguarded
    print(f"The process could not be confined to loopback: {error!r}", flush=True)
    os._exit(70)
