"""Run the `qnfl` command in this process."""

import io
import json
from contextlib import redirect_stderr, redirect_stdout

from qnfl_qiskit.cli.main import main


def invoke(*arguments):
    """Return the exit status, standard output and standard error."""
    stdout, stderr, status = io.StringIO(), io.StringIO(), 0
    with redirect_stdout(stdout), redirect_stderr(stderr):
        try:
            main([str(argument) for argument in arguments])
        except SystemExit as exit_:
            status = exit_.code
    return status, stdout.getvalue(), stderr.getvalue()


def invoke_json(*arguments):
    status, stdout, stderr = invoke(*arguments, "--json")
    assert status == 0, stderr
    return json.loads(stdout)
