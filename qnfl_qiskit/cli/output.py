"""Printing a result, and asking before money is spent."""

import json
import sys
from collections.abc import Callable

from qnfl_qiskit.support.display import Summary
from qnfl_qiskit.support.errors import InputError


def show(summary: Summary, as_json: bool) -> None:
    print(json.dumps(summary.as_dict(), indent=2) if as_json else summary)


def confirmation(yes: bool) -> Callable[[object], bool]:
    """Return the question that follows a hardware plan, which has been shown already."""

    def confirm(_plan: object) -> bool:
        if yes:
            return True
        print("Spend this on real hardware? [y/N] ", end="", file=sys.stderr, flush=True)
        answer = sys.stdin.readline() if sys.stdin else ""
        if not answer:
            print(file=sys.stderr)
            raise InputError("No answer could be read, so nothing was sent. Add --yes to agree.")
        return answer.strip().lower() in ("y", "yes")

    return confirm
