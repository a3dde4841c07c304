"""The entry point: commands, exit statuses, and how errors and notices are printed."""

import gc
import io
import os
import sys
import warnings
from collections.abc import Sequence
from typing import Any, TextIO

from cyclopts import App, CycloptsError, Parameter, UnusedCliTokensError

from qnfl_qiskit import __version__
from qnfl_qiskit.cli.analyze import analyze
from qnfl_qiskit.cli.backends import backends
from qnfl_qiskit.cli.dqnn import dqnn
from qnfl_qiskit.cli.evaluate import evaluate
from qnfl_qiskit.cli.options import check_values
from qnfl_qiskit.cli.plot import plot
from qnfl_qiskit.cli.refit import refit
from qnfl_qiskit.cli.reproduce import reproduce
from qnfl_qiskit.cli.shorten import shorten
from qnfl_qiskit.cli.sweep import sweep
from qnfl_qiskit.cli.train import train
from qnfl_qiskit.cli.transpile import transpile
from qnfl_qiskit.support.errors import InputError, Notice, RunError, Waiting
from qnfl_qiskit.support.progress import replace_closed_streams, say

_COMMANDS: tuple[Any, ...] = (
    train,
    analyze,
    evaluate,
    refit,
    shorten,
    transpile,
    backends,
    sweep,
    reproduce,
    plot,
    dqnn,
)
_WRONG_PATH = (FileNotFoundError, NotADirectoryError, IsADirectoryError, PermissionError)
_CLOSED_PIPE = 141

app = App(
    name="qnfl",
    version=__version__,
    help="Train quantum neural networks on entangled data, and compare their risk with the "
    "quantum no-free-lunch bounds.",
    help_epilogue="Example: `qnfl train --qubits 3 --rank 2 --samples 3`",
    default_parameter=Parameter(negative=()),
    config=check_values,
    result_action="return_value",
)
for position, command in enumerate(_COMMANDS):
    app.command(command, sort_key=position, help_epilogue="")


def run() -> None:
    """Be the `qnfl` process: `main`, with the settings that only a process of our own may have."""
    replace_closed_streams()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)
    # Collections would walk all of Qiskit and numba, many times during imports and once at exit.
    gc.set_threshold(100_000, 20, 50)
    try:
        main()
    finally:
        gc.freeze()
        try:
            sys.stderr.flush()
        except OSError:  # or the flush at exit would fail too, and change the exit status
            _discard(sys.stderr)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command. Exit statuses: 1 failure, 2 bad input, 3 waiting for counts, 130 Ctrl-C."""
    with warnings.catch_warnings():
        warnings.simplefilter("default", Notice)
        warnings.showwarning = _show_warning
        try:
            app(arguments, exit_on_error=False, print_error=False, verbose=False)
        except UnusedCliTokensError as error:
            _fail(_describe_unused(error), 2)
        except (CycloptsError, InputError) as error:
            _fail(str(error), 2)
        except Waiting as wait:
            say(str(wait))
            sys.exit(3)
        except BrokenPipeError:
            # The reader has left, as `head` does. The flush at exit must not fail again.
            _discard(sys.stdout)
            sys.exit(_CLOSED_PIPE)
        except _WRONG_PATH as error:
            cause = f"{error.filename}: {error.strerror}" if error.filename else error
            _fail(f"{cause}. Check the path, and that you may use it.", 2)
        except (RunError, OSError) as error:
            _fail(str(error), 1)
        except MemoryError:
            _fail("Out of memory. Use fewer qubits or samples, or raise this process's limit.", 1)
        except ImportError as error:
            if "failed to map segment" not in str(error):
                raise
            _fail(f"{error}. Raise this process's memory limit (ulimit -v).", 1)


def _discard(stream: TextIO) -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _describe_unused(error: UnusedCliTokensError) -> str:
    command = " ".join(["qnfl", *(error.command_chain or ())])
    return (
        f"{' '.join(error.unused_tokens or ())!r} belongs to no option. Write the option's name "
        f"before it, and quote a value that holds spaces. `{command} --help` lists the options."
    )


def _show_warning(message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
    label = "note" if issubclass(category, Notice) else "warning"
    say(f"{label}: {message}")


def _fail(message: str, status: int) -> None:
    say(f"error: {message}")
    sys.exit(status)
