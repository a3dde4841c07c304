"""Ending in good order when the system asks, as a cluster does at a job's time limit."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def terminating_after() -> Iterator[None]:
    """Treat SIGTERM like Ctrl-C within the block, and obey it when the block has ended.

    A program that handles SIGTERM itself is left alone.
    """
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return

    def interrupt(*_: object) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a second one would spoil the saving
        raise KeyboardInterrupt

    signal.signal(signal.SIGTERM, interrupt)
    try:
        yield
    finally:
        if signal.signal(signal.SIGTERM, signal.SIG_DFL) != interrupt:
            signal.raise_signal(signal.SIGTERM)
