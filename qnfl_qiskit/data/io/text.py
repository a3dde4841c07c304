"""A text file, in the encodings that editors and spreadsheets save."""

from json import detect_encoding
from pathlib import Path

from qnfl_qiskit.support.errors import InputError
from qnfl_qiskit.support.limits import require_file

MAX_TEXT_BYTES = 100_000_000


def read_text(path: str | Path) -> str:
    content = require_file(path, MAX_TEXT_BYTES).read_bytes()
    # UTF-8, 16 or 32. Others differ only in comments and titles, where a lost letter does no harm.
    text = content.decode(detect_encoding(content), errors="replace")
    if "\0" in text:
        raise InputError(f"{path} is not text. Save it as UTF-8 text.")
    return text.replace("\r\n", "\n").replace("\r", "\n")
