"""Progress on standard error."""

import os
import sys
from contextlib import suppress


class Progress:
    """A bar with the time left, or a step counter when `total` is None.

    With `show=None` it appears in a terminal or notebook once the work has taken half a second.
    """

    def __init__(
        self, label: str, total: int | None = None, show: bool | None = None, unit: str = "step"
    ) -> None:
        self._bar = None
        if (show and _is_open()) or (show is None and is_watched()):
            from tqdm import tqdm

            self._bar = tqdm(
                desc=label,
                total=total,
                unit=unit,
                leave=bool(show),
                delay=0 if show else 0.5,
                smoothing=0,  # the mean rate so far gives a steady time left
            )

    def advance(self, steps: int = 1, status: str | None = None) -> None:
        if self._bar is not None:
            if status is not None:
                self._bar.set_postfix_str(status, refresh=False)
            self._bar.update(steps)

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()


def is_watched() -> bool:
    """Whether standard error is a terminal or a notebook, rather than a log."""
    return _is_open() and (sys.stderr.isatty() or "ipykernel" in sys.modules)


def say(message: str) -> None:
    """Print a line that belongs in a log too, such as a job's state or a folder's name."""
    from tqdm import tqdm

    if _is_open():
        with suppress(OSError):  # a log that is full, or that no one reads, must not end the work
            tqdm.write(message, file=sys.stderr)


def replace_closed_streams() -> None:
    """Put the null device in place of missing standard streams, which worker processes need.

    In this order each gets its own descriptor back, which a result's file would else take.
    """
    for name, mode in {"stdin": "r", "stdout": "w", "stderr": "w"}.items():
        if getattr(sys, name) is None:
            stream = open(os.devnull, mode, errors="replace")  # noqa: SIM115
            os.set_inheritable(stream.fileno(), True)
            setattr(sys, name, stream)


def _is_open() -> bool:
    """Without standard error, `print` and tqdm would write to standard output."""
    return sys.stderr is not None and not getattr(sys.stderr, "closed", False)
