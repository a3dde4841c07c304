"""An OpenQASM file's text, with what it includes, and which version it is."""

import re
from contextlib import suppress
from pathlib import Path

from qiskit import QuantumCircuit

from qnfl_qiskit.data.io.qasm.plain import as_version2
from qnfl_qiskit.data.io.qasm.version2 import parse_version2
from qnfl_qiskit.data.io.text import MAX_TEXT_BYTES, read_text
from qnfl_qiskit.support.errors import InputError

# Strings come first, since a file name may hold "//".
_COMMENT = re.compile(r'"[^"\n]*"|//.*|/\*(?s:.*?)\*/|\n[ \t]*(?:#?pragma\b|@\w).*')
_INCLUDE = re.compile(r"""include\s*["']([^"'\n]+)["']\s*;""")
_VERSION = re.compile(r"OPENQASM\s+(\d)[\d.]*\s*;")


def read_qasm(file: Path) -> QuantumCircuit:
    code = _code(file)
    version = _VERSION.search(code)
    is_version2 = version[1] == "2" if version else "qelib1.inc" in code
    try:
        code = _with_includes(code, file, {})
        if not code.strip():
            raise InputError(f"{file} is empty. Save the circuit again, as with qiskit.qasm3.dump.")
        if is_version2:
            return parse_version2(code, file)
        if plain := as_version2(code):
            with suppress(InputError):  # The full reader words the error, with its line.
                return parse_version2(plain, file)
        from qnfl_qiskit.data.io.qasm.version3 import parse_version3

        return parse_version3(code, file)
    except RecursionError:
        raise InputError(
            f"{file} includes or calls itself, or is nested too deeply. Write its gates out."
        ) from None


def _code(file: Path) -> str:
    """Blank out comments, pragmas and annotations. Every line keeps its number."""
    return _COMMENT.sub(lambda m: m[0] if m[0][0] == '"' else " " + _line_ends(m), read_text(file))


def _with_includes(code: str, file: Path, seen: dict[Path, str]) -> str:
    """Put each included file on the line that includes it, to which errors then point."""
    size = len(code)

    def included(match: re.Match[str]) -> str:
        nonlocal size
        path = file.parent / match[1]
        # The standard gates are known anyway. Copies of stdgates.inc assume another U.
        if path.name == "stdgates.inc" or (path.name == "qelib1.inc" and not path.exists()):
            return _line_ends(match)
        if not path.is_file():
            raise InputError(f"{file} includes {match[1]}, which is missing. Put it at {path}.")
        if path not in seen:
            seen[path] = _with_includes(_VERSION.sub("", _code(path)), path, seen)
        if (size := size + len(seen[path])) > MAX_TEXT_BYTES:
            raise InputError(f"{file} is too long with what it includes. Include less.")
        return seen[path].replace("\n", " ") + _line_ends(match)

    return _INCLUDE.sub(included, code)


def _line_ends(match: re.Match[str]) -> str:
    return "\n" * match[0].count("\n")
