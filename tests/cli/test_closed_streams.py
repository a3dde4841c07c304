import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs sh and /dev/full")


def qnfl(arguments):
    return subprocess.run(
        ["sh", "-c", f'"$0" -m qnfl_qiskit {arguments}', sys.executable],
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
    )


@pytest.fixture
def analysis_with_a_note(tmp_path):
    rounded = [[0.707, 0.707]]
    np.savez(tmp_path / "pairs.npz", inputs=rounded, outputs=rounded, system_qubits=1)
    return f"analyze --data '{tmp_path}/pairs.npz' --json"


@pytest.mark.parametrize("redirection", ["2>&-", "<&- 2>&-", "2>/dev/full"])
def test_without_standard_error_the_output_is_only_the_result(analysis_with_a_note, redirection):
    done = qnfl(f"{analysis_with_a_note} {redirection}")
    assert (done.returncode, json.loads(done.stdout)["samples"]) == (0, 1)
    refused = qnfl(f"analyze --qubits 0 --json {redirection}")
    assert (refused.returncode, refused.stdout) == (2, "")


def test_without_standard_output_the_notes_still_come(analysis_with_a_note):
    done = qnfl(f"{analysis_with_a_note} >&-")
    assert done.returncode == 0
    assert [line.split(":")[0] for line in done.stderr.splitlines()] == ["note"]
