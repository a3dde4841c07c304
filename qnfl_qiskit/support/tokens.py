"""Keeping API keys out of messages."""

import re

HIDDEN = "[hidden]"

# IBM's keys have 44 letters, digits, - and _. Its job ids and the parts of a CRN are shorter.
_LONG_WORD = re.compile(r"[A-Za-z0-9_-]{40,}")


def redact(text: str, *tokens: str | None) -> str:
    """Hide the given tokens, and any word that looks like one."""
    for token in tokens:
        if token:
            text = text.replace(token, HIDDEN)
    return _LONG_WORD.sub(lambda word: word[0] if _is_name(word[0]) else HIDDEN, text)


def _is_name(word: str) -> bool:
    return re.fullmatch(r"[a-z_-]+", word) is not None
