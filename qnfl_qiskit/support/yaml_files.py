"""YAML files that people type. No message repeats a value, since it may be a pasted token."""

import difflib
import math
import re
from collections.abc import Hashable
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from qnfl_qiskit.support.errors import InputError
from qnfl_qiskit.support.limits import require_file
from qnfl_qiskit.support.tokens import redact

MAX_YAML_BYTES = 1_000_000

_MAX_FAULTS_SHOWN = 5
_OTHER_BASE = re.compile(r"[-+]?(0\d+|\d+(:\d+)+)")
_NO_BREAK_SPACE = "\u00a0".encode()  # comes with text that was copied from a web page

Model = TypeVar("Model", bound=BaseModel)


class _Loader(yaml.SafeLoader):
    """Refuses what YAML would silently misread: a repeated key, 010 (as 8) and 1:4 (as 64).

    It also refuses aliases that stand for more text than a file may hold.
    """

    def __init__(self, stream: bytes) -> None:
        super().__init__(stream)
        self._length = 0.0  # of the text so far, with its aliases written out
        self._anchored_lengths: dict[str | None, float] = {}

    def compose_node(self, parent: Any, index: Any) -> yaml.Node:
        event, start, line = self.peek_event(), self._length, self.line + 1
        node = super().compose_node(parent, index)
        if not isinstance(event, yaml.AliasEvent):
            self._length += 1 + len(getattr(event, "value", ""))
            self._anchored_lengths[event.anchor] = self._length - start
            return node
        self._length += self._anchored_lengths.get(event.anchor, math.inf)  # or it holds itself
        if self._length > MAX_YAML_BYTES:
            raise InputError(
                f"line {line}: with its aliases (*name) written out, the file "
                f"is past the limit of {MAX_YAML_BYTES / 1e6:.0f} MB. Nest fewer of them."
            )
        return node

    def compose_scalar_node(self, anchor: Any) -> yaml.ScalarNode:
        node = super().compose_scalar_node(anchor)
        if node.style is None and _OTHER_BASE.fullmatch(node.value):
            raise InputError(
                f"line {node.start_mark.line + 1}: a number holds a colon or starts with 0. "
                "Write ranges out, as [1, 2, 3, 4], and numbers in plain digits, as 4096."
            )
        return node

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key, _ in node.value:
            if isinstance(key.value, Hashable):
                if key.value in seen:
                    problem = f"the key {key.value!r} is given twice"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
        return node


# YAML 1.1 reads 1e-6 as text.
_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"^[-+]?\d+\.?\d*[eE][-+]?\d+$"), list("-+0123456789")
)


def read_yaml(path: str | Path) -> dict[Any, Any]:
    """Return the mapping that the file holds, which is empty if the file has only comments."""
    file = require_file(path, MAX_YAML_BYTES)
    try:
        content = yaml.load(file.read_bytes().replace(_NO_BREAK_SPACE, b" "), _Loader)
    except InputError as error:
        raise InputError(f"{file}, {error}") from None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(
            f"{file}{line}: {redact(str(error.problem))}. "
            "Write each key once, as `key: value`, and indent with spaces."
        ) from None
    except (yaml.YAMLError, ValueError, RecursionError):
        raise InputError(f"{file} cannot be read as YAML. Save it as UTF-8 text.") from None
    if content is not None and not isinstance(content, dict):
        raise InputError(f"{file} must hold lines of the form `key: value`.")
    return content or {}


def validated(model: type[Model], content: object, where: str) -> Model:
    """Return `content` as a `model`, or raise an error that names `where` and the keys."""
    try:
        return model.model_validate(content)
    except ValidationError as error:
        details = error.errors(include_input=False)
    faults = list(dict.fromkeys(_describe(detail, model) for detail in details))
    raise InputError(f"{where}: {redact(' '.join(faults[:_MAX_FAULTS_SHOWN]))}")


def _describe(detail: ErrorDetails, model: type[BaseModel]) -> str:
    path = detail["loc"]
    key = ".".join(str(part + 1) if isinstance(part, int) else part for part in path)
    if detail["type"] == "extra_forbidden":
        close = difflib.get_close_matches(str(path[-1]).lower(), model.model_fields, n=1)
        if close and close[0] != path[-1]:
            return f"unknown key {key!r}. Did you mean {close[0]!r}?"
        known = f" The keys are: {', '.join(model.model_fields)}." if len(path) == 1 else ""
        return f"unknown key {key!r}.{known}"
    if detail["type"] == "missing":
        return f"the key {key!r} is missing."
    if detail["type"] in ("model_type", "dict_type"):
        cause = "Write it as indented lines of the form `key: value`"
    else:
        cause = detail["msg"].removeprefix("Value error, ").replace("Input should", "It should")
    cause = cause if cause.endswith((".", "?")) else f"{cause}."
    return f"key {key!r}: {cause}" if key else cause
