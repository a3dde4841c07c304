"""The statements of OpenQASM 3 text, by the language's reference parser."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from antlr4 import CommonTokenStream, InputStream, PredictionMode
from antlr4.error.ErrorListener import ErrorListener
from openqasm3.parser import QASM3ParsingError, QASMNodeVisitor, qasm3Lexer, qasm3Parser

from qnfl_qiskit.support.errors import InputError

# The parser is written in Python, and takes half a minute for this much.
MAX_CHARACTERS = 2_000_000
# The grammar knows pow only as a modifier, which follows no operator and comes before an @.
_POW_FUNCTION = re.compile(r"[-+*/%(,=[:<>]\s*pow\b|\bpow\b(?![^;]*@)")


class _Raising(ErrorListener):
    def syntaxError(self, _: Any, token: Any, line: int, *rest: Any) -> None:
        found = "character" if token is None else repr(token.text[:40])
        raise QASM3ParsingError(f"unexpected {found}", line)


def statements_of(code: str, file: Path) -> list[Any]:
    """Do what `openqasm3.parse` does, but ten times faster and with the line of an error."""
    if len(code) > MAX_CHARACTERS:
        raise InputError(
            f"{file} has {len(code):,} characters, and the limit for OpenQASM 3 that is more than "
            f"a list of standard gates is {MAX_CHARACTERS:,}. Save it as QPY instead."
        )
    code = _POW_FUNCTION.sub(r"\g<0>_", code)
    try:
        # ANTLR's quick mode may refuse a valid program, but it never misreads one.
        with suppress(QASM3ParsingError):
            return _parse(code, PredictionMode.SLL)
        return _parse(code, PredictionMode.LL)
    except QASM3ParsingError as error:
        raise InputError(
            f"{file}, line {error.line}: {str(error).partition(' ')[2]}. Correct it there, or, if "
            "the file is OpenQASM 2, start it with 'OPENQASM 2.0;'."
        ) from None
    except ValueError:
        raise InputError(f"{file} holds a number with too many digits. Round it.") from None


def _parse(code: str, mode: PredictionMode) -> list[Any]:
    lexer = qasm3Lexer(InputStream(code))
    parser = qasm3Parser(CommonTokenStream(lexer))
    parser._interp.predictionMode = mode
    for stage in (lexer, parser):
        stage.removeErrorListeners()
        stage.addErrorListener(_Raising())
    return QASMNodeVisitor().visitProgram(parser.program()).statements
