import json

import numpy as np
import pytest

from qnfl_qiskit.storage.folders import claim_folder, open_folder
from qnfl_qiskit.storage.identity import Identity, fingerprint
from qnfl_qiskit.support.files import atomic_file
from qnfl_qiskit.support.seeds import stream


def claim(path, kind="training", seed=None):
    return claim_folder(path, kind, Identity({"size": (1, 2)}), seed)


def test_folder_keeps_its_seed_and_results(tmp_path):
    with claim(tmp_path / "a" / "b") as first:
        first.record({"loss": 0.5})
    with claim(tmp_path / "a" / "b") as again:
        assert again == first


def test_folder_in_use_is_refused(tmp_path):
    with claim(tmp_path), pytest.raises(ValueError, match="in use"), claim(tmp_path):
        pass


def test_strangers_files_and_other_kinds_are_left_alone(tmp_path):
    (tmp_path / "thesis.tex").write_text("mine")
    for path, message in [(tmp_path, "not qnfl's"), (tmp_path / "thesis.tex", "is a file")]:
        with pytest.raises(ValueError, match=message), claim(path):
            pass
    assert [file.name for file in tmp_path.iterdir()] == ["thesis.tex"]
    with claim(tmp_path / "run"):
        pass
    with pytest.raises(ValueError, match="not a dqnn"), claim(tmp_path / "run", "dqnn"):
        pass


def test_newer_format_asks_for_an_upgrade(tmp_path):
    (tmp_path / "run.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(ValueError, match=r"version 99.*Upgrade"):
        open_folder(tmp_path)


def test_failed_write_leaves_the_old_file_and_no_litter(tmp_path):
    def write_and_fail():
        with atomic_file(tmp_path / "file") as file:
            file.write(b"new")
            raise OSError("disk full")

    (tmp_path / "file").write_text("old")
    with pytest.raises(OSError, match="disk full"):
        write_and_fail()
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"file": "old"}


def test_fingerprint_ignores_last_digits_only():
    array = np.array([0.0, 0.123456 + 0.5j])
    assert fingerprint(array) == fingerprint(array - 1e-15) != fingerprint(array + 1e-6)


def test_streams_repeat_and_share_nothing():
    draws = [stream(1, "data").random(), stream(1, "start").random(), stream(2, "data").random()]
    assert len({*draws, np.random.default_rng(1).random()}) == 4
    assert stream(1, "data").random() == draws[0]
