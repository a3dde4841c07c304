"""Progress on standard error."""

import sys


class Progress:
    """A bar with the time left, or a step counter when `total` is None.

    With `show=None` it appears in a terminal or notebook once the work has taken half a second.
    """

    def __init__(
        self, label: str, total: int | None = None, show: bool | None = None, unit: str = "step"
    ) -> None:
        self._bar = None
        if show or (show is None and is_watched()):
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
    return sys.stderr.isatty() or "ipykernel" in sys.modules


def say(message: str) -> None:
    """Print a line that belongs in a log too, such as a job's state or a folder's name."""
    from tqdm import tqdm

    tqdm.write(message, file=sys.stderr)
