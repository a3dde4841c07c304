"""`qnfl backends`."""

from pathlib import Path

from qnfl_qiskit.cli.output import show


def backends(
    *, init: bool = False, backends: Path | None = None, online: bool = False, json: bool = False
) -> None:
    """List the backends, and check backends.yaml.

    Example: `qnfl backends --init`

    Parameters
    ----------
    init
        Write a starter backends.yaml first. An existing file is never replaced.
    backends
        The file of entries, if not backends.yaml in the working folder.
    online
        Sign in to IBM, and show the device and instance that each entry would use. It is free.
    json
        Print one JSON object in place of the table.
    """
    from qnfl_qiskit.backends.listing import list_backends
    from qnfl_qiskit.backends.names import BACKENDS_FILE
    from qnfl_qiskit.support.files import user_path
    from qnfl_qiskit.support.progress import say

    if init:
        from qnfl_qiskit.backends.entries import write_starter

        write_starter(user_path(backends or BACKENDS_FILE))
        say(f"Wrote {backends or BACKENDS_FILE}.")
    show(list_backends(backends, online), json)
