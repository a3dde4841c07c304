import io

import pytest

from qnfl_qiskit.support.progress import Progress, say

CLOSED = io.StringIO()
CLOSED.close()


@pytest.mark.parametrize("stderr", [None, CLOSED])
@pytest.mark.parametrize("show", [None, True])
def test_without_standard_error_nothing_is_shown(capsys, monkeypatch, stderr, show):
    with monkeypatch.context() as patch:
        patch.setattr("sys.stderr", stderr)
        with Progress("work", 2, show) as bar:
            bar.advance()
            say("a note")
    assert capsys.readouterr().out == ""
