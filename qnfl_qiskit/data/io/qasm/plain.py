"""OpenQASM 3 that only lists standard gates, restated for Qiskit's compiled version 2 parser."""

import re

from qnfl_qiskit.data.io.qasm.gates import LIBRARY

_NUMBER = r"\d{1,17}(?:\.\d*)?(?:e-?\d\d?)?"
# No integer is divided here, which is where the two versions differ.
_ANGLE = rf"-?(?:{_NUMBER}|(?:{_NUMBER}\*)?pi(?:[*/]-?{_NUMBER})?)"
_BIT = r"\w+\[\d{1,4}\]"
_GATE = "|".join(LIBRARY.keys() - {"delay"})
_CALL = re.compile(rf"(?:{_GATE}|barrier)(?:\({_ANGLE}(?:, ?{_ANGLE})*\))? {_BIT}(?:, ?{_BIT})*")
_OTHERS = {
    r"OPENQASM 3(?:\.\d)?": "OPENQASM 2.0",
    r"qubit(\[\d{1,4}\]) (\w+)": r"qreg \2\1",
    r"bit(\[\d{1,4}\]) (\w+)": r"creg \2\1",
    rf"({_BIT}) = measure ({_BIT})": r"measure \2 -> \1",
    "": "",
}


def as_version2(code: str) -> str | None:
    """Return None for anything but calls with literal angles, registers and measurements."""
    statements = [statement.strip() for statement in code.split(";")]
    for place, statement in enumerate(statements):
        if not _CALL.fullmatch(statement):
            form = next((form for form in _OTHERS if re.fullmatch(form, statement)), None)
            if form is None:
                return None
            statements[place] = re.sub(form, _OTHERS[form], statement)
    return ";".join(statements)
