"""The errors that users see, and the checks of plain options that raise them."""

import difflib
import math
import numbers
import warnings
from collections.abc import Iterable


class InputError(ValueError):
    """Bad input. The message names the file or option, the cause and the remedy."""


class RunError(RuntimeError):
    """Work on valid input could not go on: a job failed, a service refused, a worker died."""


class Waiting(RunError):
    """The work goes on once the user has supplied something."""


class Notice(UserWarning):
    """Something that the user should know, which does not stop the work."""


def notify(message: str) -> None:
    """Tell the user once. The command line prints it as a note on standard error."""
    warnings.warn(message, Notice, stacklevel=3)


def check_choice(option: str, value: object, choices: Iterable[str]) -> str:
    """Return the choice that `value` names, whatever its letter case and `-` or `_`."""
    if type(value) is str and value in (choices := list(choices)):
        return value
    by_spelling = {_spelling(choice): choice for choice in choices}
    if isinstance(value, str) and _spelling(value) in by_spelling:
        return by_spelling[_spelling(value)]
    close = difflib.get_close_matches(_spelling(str(value)), by_spelling, n=1)
    hint = f" Did you mean {by_spelling[close[0]]!r}?" if close else ""
    raise InputError(
        f"Unknown {option} {value!r}.{hint} Choose from: {', '.join(by_spelling.values())}."
    )


def check_count(option: str, value: object, minimum: int = 1, maximum: int | None = None) -> int:
    """Return `value` as a whole number within its range."""
    if isinstance(value, bool) or not isinstance(value, (int, numbers.Integral)):
        raise InputError(f"{option} must be a whole number, not {value!r}.")
    count = int(value)
    if count < minimum:
        raise InputError(f"{option} must be at least {minimum:,}, not {count:,}.")
    if maximum is not None and count > maximum:
        raise InputError(f"{option} must be at most {maximum:,}, not {count:,}.")
    return count


def check_nonnegative(option: str, value: object) -> float:
    """Return `value` as a finite number that is 0 or more."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise InputError(f"{option} must be a number, not {value!r}.")
    if not 0 <= float(value) < math.inf:
        raise InputError(f"{option} must be finite and not negative, not {value!r}.")
    return float(value)


def check_share(option: str, value: object) -> float:
    """Return `value` as a number from 0 to 1."""
    if (share := check_nonnegative(option, value)) > 1:
        raise InputError(f"{option} is a share from 0 to 1, not {value!r}. For 5%, give 0.05.")
    return share


def _spelling(name: str) -> str:
    return name.strip().lower().replace("_", "-")
