"""Posting a job exactly once, and knowing whether a submit that failed can have left one."""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from qiskit_ibm_runtime import IBMBackend, RuntimeJobV2
from requests import ConnectionError as NoConnection
from requests import Response
from requests.adapters import HTTPAdapter
from urllib3.exceptions import ConnectTimeoutError

from qnfl_qiskit.backends.hardware.ibm.calls import call_ibm
from qnfl_qiskit.backends.hardware.provider import PassingFault, Unanswered
from qnfl_qiskit.support.errors import InputError, RunError


@dataclass
class _Submit:
    has_ended: bool = False
    may_be_stored: bool = False


_submit: ContextVar[_Submit] = ContextVar("submit")


class _PostOnce(HTTPAdapter):
    """The client repeats a POST after a 5xx, though the job may have been stored each time.

    Only the thread of a submit sees a difference, since the service may be the user's own.
    """

    def send(self, *request: Any, **options: Any) -> Response:
        submit = _submit.get(None)
        if submit is None:
            return super().send(*request, **options)
        submit.may_be_stored = True
        try:
            response = HTTPAdapter(max_retries=0).send(*request, **options)
        except NoConnection as error:
            reason = getattr(error.args[0], "reason", None)
            submit.may_be_stored = not isinstance(reason, ConnectTimeoutError)  # never connected
            raise
        submit.may_be_stored = response.status_code // 100 != 4 or response.status_code == 408
        return response


def submit_once(backend: IBMBackend, run: Callable[[], RuntimeJobV2]) -> RuntimeJobV2:
    """Return `run()`. If it fails with any error but `Unanswered`, it has left no job."""
    session = backend.service._get_api_client(backend._instance)._session
    usual = session.get_adapter(session.base_url).max_retries
    session.mount(f"{session.base_url}/jobs", _PostOnce(max_retries=usual))
    submit = _Submit()

    def watched() -> RuntimeJobV2:
        _submit.set(submit)
        try:
            return run()
        finally:
            submit.has_ended = True

    try:
        return call_ibm(watched, transfers=True)
    except (PassingFault, RunError, InputError) as error:
        if submit.may_be_stored or not submit.has_ended:
            raise Unanswered(str(error).rstrip(".")) from None
        raise
