"""Calling IBM's client so that it cannot hang, and its errors are clear and hold no token."""

import logging
import os
import queue
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from qiskit_ibm_runtime import QiskitRuntimeService
from qiskit_ibm_runtime.accounts.exceptions import AccountNotFoundError, AccountsError
from qiskit_ibm_runtime.api.exceptions import RequestsApiError
from qiskit_ibm_runtime.exceptions import IBMInputValueError, IBMNotAuthorizedError

from qnfl_qiskit.backends.hardware.provider import PassingFault, RateLimited, Refused
from qnfl_qiskit.support.errors import InputError, RunError
from qnfl_qiskit.support.tokens import redact

# The client waits for a reply for ever, as it would on a connection that died in a laptop's sleep.
REPLY_SECONDS = 120.0
TRANSFER_SECONDS = 1800.0

SET_A_TOKEN = "Set QISKIT_IBM_TOKEN, or store a key with QiskitRuntimeService.save_account."

_LONGEST_REPLY_SHOWN = 300

_tokens_in_use: set[str] = set()

Value = TypeVar("Value")


class NotFound(Refused):
    """IBM does not know the job or the device."""


class Conflict(Refused):
    """IBM's status 409: the quota is spent, or a job to be cancelled has ended."""


def call_ibm(action: Callable[[], Value], transfers: bool = False) -> Value:
    """Return `action()`, or raise an error of our own with no link to the client's.

    The thread can be given up, and does not see a `Session` that the caller has open.
    """
    replies: queue.Queue[tuple[Any, Exception | None]] = queue.Queue()

    def work() -> None:
        try:
            replies.put((action(), None))
        except Exception as error:
            replies.put((None, _translated(error)))

    seconds = TRANSFER_SECONDS if transfers else REPLY_SECONDS
    with _quiet_client():
        threading.Thread(target=work, daemon=True).start()
        try:
            value, error = replies.get(timeout=seconds)
        except queue.Empty:
            value, error = None, PassingFault(f"IBM did not answer within {seconds:g} s")
    if error is not None:
        raise error
    return value


def hide_token_of(service: QiskitRuntimeService) -> None:
    _tokens_in_use.add(service.active_account()["token"])


def shown(text: object) -> str:
    """Return the service's words on one short line, without any of the user's tokens."""
    tokens = [os.environ.get("QISKIT_IBM_TOKEN"), *_tokens_in_use]
    with suppress(Exception):  # an unreadable file of accounts is reported when signing in
        tokens += [saved["token"] for saved in QiskitRuntimeService.saved_accounts().values()]
    clean = redact(str(text), *(token.strip() for token in tokens if token))
    return " ".join(clean.split())[:_LONGEST_REPLY_SHOWN].rstrip(".")


def _translated(error: Exception) -> Exception:
    if isinstance(error, InputError | RunError | PassingFault):
        return error
    causes: list[BaseException] = [error]
    while (cause := causes[-1].__cause__ or causes[-1].__context__) and cause not in causes:
        causes.append(cause)
    codes = (getattr(cause, "status_code", -1) for cause in causes)
    status = next((code for code in codes if isinstance(code, int) and code > 0), None)
    words = shown(getattr(error, "message", error))

    if status == 429:
        return RateLimited("IBM's rate limit is reached")
    if status is not None and (status >= 500 or status == 408):
        return PassingFault(f"IBM's service has a fault (HTTP {status})")
    if isinstance(error, AccountNotFoundError):
        return InputError(f"No IBM account was found ({words}). {SET_A_TOKEN}")
    unauthorized = any(isinstance(cause, IBMNotAuthorizedError) for cause in causes)
    if unauthorized or (status is not None and isinstance(error, AccountsError)):
        return RunError(f"IBM refused the API key, which may have expired. {SET_A_TOKEN}")
    if status is not None:
        kind = {404: NotFound, 409: Conflict}.get(status, Refused)
        return kind(f"IBM refused the request: {words}.")
    if any(isinstance(cause, OSError | RequestsApiError) for cause in causes):
        return PassingFault("IBM's service cannot be reached, or has a fault")
    if isinstance(error, AccountsError | IBMInputValueError):
        return InputError(f"IBM's client refused the settings: {words}.")
    return RunError(f"IBM's client failed with {type(error).__name__}: {words}.")


@contextmanager
def _quiet_client() -> Iterator[None]:
    """Its warnings repeat what we check and say ourselves, and may quote a reply about the key."""
    logger = logging.getLogger("qiskit_ibm_runtime")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.setLevel(level)
