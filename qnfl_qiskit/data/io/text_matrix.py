"""A square complex matrix as NumPy, MATLAB, spreadsheets and people write it.

`0,5` and `1 -2i` can each be one entry or two. A square matrix settles which: a row has as many
entries as there are rows.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from qnfl_qiskit.support.display import counted
from qnfl_qiskit.support.errors import InputError

_REAL = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?"
_SPELLINGS = str.maketrans("\u2212\u2013\u00a0{}", "-- []")
_PUNCTUATION = str.maketrans(dict.fromkeys(",;\"'()[]|&", " "))
# A spreadsheet's error cell, such as #N/A or #DIV/0!, is no comment.
_COMMENT = re.compile(r"(?:#(?!n/a|[\w/]+[!?])|%|//).*")
_LITERAL = re.compile(r"(?m)(?:^|=)[ \t]*\[([^][]*)\]")
_COLUMN_BLOCK = re.compile(r"\s*columns? \d+(?: (?:through|and) \d+)?:?\s*$")
_PAIR = re.compile(rf"\(\s*({_REAL})\s*,\s*({_REAL})\s*\)")
_SPACED_SIGN = re.compile(r" *([+-]) +")
_IMAGINARY_UNIT = re.compile(r" ?\* ?[ij]\b|im?\b")
_DETACHED_IMAGINARY = re.compile(r"(?<=[\d.]) +(?=[+-][\d.]*(?:e[+-]?\d+)?j)")
_DECIMAL_COMMA = re.compile(r"(?<=\d),(?=\d)")
_BRACKETED = re.compile(r"\(\s*(?:[\d.]+|\d,\d\d+)(?:e[+-]?\d+)?\s*\)")
_BRACKETED_COMMA = re.compile(rf"{_BRACKETED.pattern}|\(\d+,\d+\)")
_NAMED = re.compile(r"\b(\w+) *= *[\w.(]*\[")
# An operator after or before the brackets, or a function that does more than hold the entries.
_FORMULA = re.compile(
    r"(?<=[])])\.(?:t|h|transpose|conj\w*)\b|\]\)* *\.?['*/^@]|[-*/@] *(?=[\w.(]*\[)"
    r"|\b(?!\w*(?:array|matrix|operator|tensor|gate|qobj))[a-z]\w*(?=\([\s\w.(]*\[|\[{3})"
)


class _Row(NamedTuple):
    place: str
    text: str
    numbers: list[complex]


def parse_matrix(text: str, name: str) -> np.ndarray:
    """Return the matrix in `text`, leaving out comments, titles, and row and column numbers."""
    text = _COMMENT.sub("", text.lower().translate(_SPELLINGS))
    if re.search(r"[\s,]\.\.\.[ ,]+[-\d]", text):
        raise InputError(
            f"{name} holds a matrix that was shortened with '...' when it was printed. "
            "Save it with numpy.save or numpy.savetxt."
        )
    rows, skipped = _numeric_rows(text)
    _refuse_ambiguities(text, rows, name)
    if len(rows) > 2 and _are_labels(rows[0].numbers, len(rows) - 1):
        rows = rows[1:]
    d = len(rows)
    numbered = [_with_length(row, d + 1) for row in rows if len(row.numbers) > d]
    if _are_labels([entries[0] for entries in numbered if entries], d):
        return np.array(numbered)[:, 1:]
    matrix = [_with_length(row, d) for row in rows]
    if d > 1 and all(matrix):
        return np.array(matrix)
    raise InputError(f"{name}{_diagnosis(rows, skipped)}")


def _refuse_ambiguities(text: str, rows: list[_Row], name: str) -> None:
    found = _FORMULA.search(text) if "[" in text else None
    if not found and "[" in text and (named := _NAMED.search(text)):
        # A later statement may hold another matrix, or change this one.
        found = re.compile(rf"=.*(?:\[|\b{named[1]}\b)").search(text, named.end())
    if found:
        line = text.count("\n", 0, found.start()) + 1
        raise InputError(
            f"{name}, line {line}: {found[0].strip('] ')[:40]} would change the matrix, and "
            "formulas are not evaluated. Save the resulting entries."
        )
    # (0,6) is a real and an imaginary part, unless other entries have decimal commas.
    bracketed = [row for row in rows if "(" in row.text]
    has_commas = bracketed and any(_DECIMAL_COMMA.search(_PAIR.sub("", row.text)) for row in rows)
    negative = _BRACKETED_COMMA if has_commas else _BRACKETED
    for row in bracketed:
        if found := negative.search(row.text):
            raise InputError(
                f"{name}, {row.place}: {found[0]} is negative to a spreadsheet, and not to other "
                "programs. Write it without brackets, with a minus sign if it is negative."
            )


def _numeric_rows(text: str) -> tuple[list[_Row], list[_Row]]:
    """Return the rows that are all numbers, and those that are not."""
    rows: list[_Row] = []
    skipped: list[_Row] = []
    continued = None
    for place, line in _lines(text):
        numbers = next(_readings(line), None)
        if _COLUMN_BLOCK.match(line):
            # MATLAB prints a wide matrix in blocks of columns.
            continued = 0 if rows else None
        elif numbers is None:
            skipped.append(_Row(place, line, []))
        elif numbers and continued is not None and continued < len(rows):
            start = rows[continued]
            rows[continued] = _Row(start.place, f"{start.text}\t{line}", start.numbers + numbers)
            continued += 1
        elif numbers:
            rows.append(_Row(place, line, numbers))
    return rows, skipped


def _lines(text: str) -> list[tuple[str, str]]:
    """Split into rows, each with the words that tell a user where it is."""
    if re.search(r"\[\s*\[", text):
        rows = [row.replace("\n", " ") for row in re.findall(r"\[([^][]*)\]", text)]
    elif (literal := _LITERAL.search(text)) and re.search(r"[;\n]", literal[1]):
        rows = [row for row in re.split(r"[;\n]", literal[1].replace("...\n", " ")) if row.strip()]
    elif "\n" not in text.strip():
        rows = text.split(";")
    else:
        return [(f"line {number}", line) for number, line in enumerate(text.split("\n"), 1)]
    return [(f"row {number}", row) for number, row in enumerate(rows, 1)]


def _readings(line: str) -> Iterator[list[complex]]:
    """Yield each way to read the line as numbers, the plainest first."""
    for text in (line, _DECIMAL_COMMA.sub(".", line)) if "," in line else (line,):
        for join in (False, True):
            try:
                yield [complex(word) for word in _words(text, join)]
            except ValueError:
                continue


def _words(line: str, join: bool = False) -> list[str]:
    line = _PAIR.sub(r"\1+\2j", line)
    if "i" in line or "*" in line:
        line = _IMAGINARY_UNIT.sub("j", line)
    if "+ " in line or "- " in line:
        line = _SPACED_SIGN.sub(_attached_sign, line)
    if join:
        line = _DETACHED_IMAGINARY.sub("", line)
    return line.replace("+-", "-").replace("++", "+").translate(_PUNCTUATION).split()


def _attached_sign(match: re.Match[str]) -> str:
    follows_entry = match.string.endswith("j", 0, match.start())
    return f" {match[1]}" if follows_entry else match[1]


def _with_length(row: _Row, length: int) -> list[complex]:
    if len(row.numbers) == length:
        return row.numbers
    return next((numbers for numbers in _readings(row.text) if len(numbers) == length), [])


def _are_labels(numbers: list[complex], count: int) -> bool:
    if count < 2 or count & (count - 1):
        return False
    bit_strings = [int(f"{index:b}") for index in range(count)]
    return numbers in (list(range(count)), list(range(1, count + 1)), bit_strings)


def _diagnosis(rows: list[_Row], skipped: list[_Row]) -> str:
    """Name the likeliest reason why the rows form no square matrix."""
    lengths = [len(row.numbers) for row in rows]
    usual = max(set(lengths), key=lengths.count, default=0)
    if skipped and (usual > len(rows) or not rows):
        row = max(skipped, key=lambda row: sum(any(_readings(w)) for w in _words(row.text)))
        word = next(word for word in _words(row.text) if not any(_readings(word)))
        return (
            f", {row.place}: {word[:40]!r} is not a number. "
            "Write each entry in decimals, such as 0.7071 or 0.5-0.5i."
        )
    if not rows:
        return " holds no numbers. Write one row of the matrix on each line."
    if len(set(lengths)) > 1:
        uneven = [row for row in rows if not _with_length(row, len(rows))]
        row = next((row for row in uneven if len(row.numbers) != usual), (uneven or rows)[0])
        return (
            f", {row.place}: this row has {counted(len(row.numbers), 'number')}, but the matrix "
            f"has {len(rows)} rows. Give every entry, also the zeros, and nothing else."
        )
    return (
        f" has {counted(len(rows), 'row')} of {counted(usual, 'number')}, which is no square "
        "matrix. Write one row on each line, and each complex entry as one, such as 0.5-0.5i."
    )
