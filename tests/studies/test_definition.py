import numpy as np
import pytest
from qiskit_aer import AerSimulator

from qnfl_qiskit import InputError, Notice, random_target
from qnfl_qiskit.studies.definition import read_study
from qnfl_qiskit.studies.points import plan_points
from tests.studies.helpers import ROOT


def points_of(study):
    return plan_points(read_study(study))[0]


def test_grids_inherit_from_the_top_and_overlapping_points_run_once():
    grids = [{"rank": [1, 2]}, {"rank": 2, "repetitions": 7}, {"samples": 1, "qubits": 1}]
    points = points_of({"qubits": 2, "samples": 3, "repetitions": 5, "grids": grids})
    found = {
        (point["qubits"], point["rank"], point["samples"]): count for point, count in points.items()
    }
    assert found == {(2, 1, 3): 5, (2, 2, 3): 7, (1, 1, 1): 5}


def test_spelling_out_a_default_names_the_same_point():
    (point,) = points_of({"qubits": 2})
    spelled = {"structure": "Random", "optimizer": "conditioned", "tol": "1e-6", "topology": "ring"}
    assert list(points_of({"qubits": [2.0, "2"], "layers": point["layers"], **spelled})) == [point]


def test_a_list_of_numbers_is_one_choice_of_amplitudes():
    def amplitudes(given):
        return [p["amplitudes"] for p in points_of({"qubits": 1, "rank": 2, **given})]

    assert amplitudes({"amplitudes": [0.8, 0.6]}) == ["0.8,0.6"]
    assert amplitudes({"amplitudes": [[3, 1], "equal"]}) == ["3.0,1.0", "equal"]


def test_shot_options_do_not_multiply_exact_points():
    study = {"qubits": 1, "backend": ["exact", "aer_shots"], "budget": [1000, 2000], "tol": 1e-8}
    assert [(p["backend"], p["optimizer"], p["budget"], p["tol"]) for p in points_of(study)] == [
        ("exact", "conditioned", None, 1e-8),
        ("aer_shots", "likelihood", 1000, None),
        ("aer_shots", "likelihood", 2000, None),
    ]
    with pytest.warns(Notice, match="budget will be ignored"):
        points_of({"qubits": 1, "budget": 1000})


def test_all_backends_get_a_devices_ansatz_if_one_is_a_device():
    design = {"qubits": 2, "rank": 4}
    (alone,) = points_of(design)
    exact, device = points_of({**design, "backend": ["exact", "ibm"]})
    assert (exact["topology"], exact["layers"]) == (device["topology"], device["layers"])
    assert (alone["topology"], exact["topology"]) == ("ring", "line")


def test_impossible_points_are_named_with_their_reasons():
    grids = [
        {"rank": [4, 5]},
        {"structure": "orthogonal", "rank": 2, "samples": 3},
        {"backend": "aer_shots", "optimizer": "conditioned"},
        {"backend": "aer_shots", "budget": 1},
        {"layers": 10**9},
    ]
    with pytest.warns(Notice, match=r"(?s)Skipping 5 impossible.*rank 5.*above the dimension"):
        points, skipped = plan_points(read_study({"qubits": 2, "grids": grids}))
    assert [point["rank"] for point in points] == [4]
    causes = ["above the dimension", "Orthogonal", "does not run on", "budget", "gates"]
    for cause, point in zip(causes, skipped, strict=True):
        assert cause in point["reason"]
    with pytest.raises(InputError, match=r"(?s)no grid point is possible.*rank 5"):
        points_of({"qubits": 2, "rank": 5})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "'qubits' is missing"),
        ("qubits: 2\nranks: [1]", "Did you mean 'rank'"),
        ("qubits: 2\ngrids: [{seed: 1}]", "grids.1.seed"),
        ("qubits: 13", "'qubits'.*at most 12"),
        ("qubits: 2\nrank: 1, 2", "'rank'.*brackets"),
        ("qubits: 2\nrank: []", "'rank'.*from 1"),
        ("qubits: 2\nrank: [[1]]", "'rank'.*one value"),
        ("qubits: 2\nrank: 1.5", "'rank'.*whole number"),
        ("qubits: 2\nrank: yes", "'rank'.*whole number"),
        ("qubits: 2\ntol: .nan", "'tol'.*finite"),
        ("qubits: 2\nrepetitions: 0", "'repetitions'.*at least 1"),
        ("qubits: 2\nseed: -1", "seed must be at least 0"),
        ("qubits: 2\nstructure: orthogonl", "Did you mean 'orthogonal'"),
        ("qubits: 2\nbackend: fake_fex", "Did you mean 'fake_fez'"),
        ("qubits: 2\ntarget: nowhere.npy", "no such file"),
        ("qubits: 2\ntarget: 5", "target"),
        ("qubits: 2\nrank: [1, 2]\nrepetitions: 9000000", "18,000,000 trials"),
        (f"qubits: 2\nrank: {[*range(1, 999)]}\nsamples: {[*range(1, 999)]}", "996,004 grid"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, text, message):
    (tmp_path / "bad.yaml").write_text(text)
    with pytest.raises(InputError, match=rf"(?s)bad\.yaml.*{message}"):
        points_of(tmp_path / "bad.yaml")


def test_a_target_lies_beside_the_study_and_gives_the_qubits(tmp_path):
    np.save(tmp_path / "u.npy", random_target(3, seed=1))
    (tmp_path / "study.yaml").write_bytes(b"\xef\xbb\xbftarget: u.npy\r\nbudget:\r\ntol: 1e-8\r\n")
    (point,) = points_of(tmp_path / "study.yaml")
    assert (point["qubits"], point["tol"]) == (3, 1e-8)
    with pytest.raises(InputError, match="acts on 3 qubits"):
        points_of({"target": tmp_path / "u.npy", "qubits": 2})


def test_two_backend_objects_cannot_share_a_name():
    with pytest.raises(InputError, match="two different backends"):
        read_study({"qubits": 1, "backend": [AerSimulator(), AerSimulator(seed_simulator=1)]})


def test_the_example_study_has_no_impossible_point():
    points, skipped = plan_points(
        read_study(ROOT / "docs/studies/entanglement-at-fixed-shots.yaml")
    )
    assert not skipped
    assert {point["backend"] for point in points} == {"aer_shots", "fake_fez"}


def test_a_seed_may_be_a_generator_and_amplitudes_may_be_quoted():
    def read(amplitudes):
        return read_study({"qubits": 1, "amplitudes": amplitudes, "seed": np.random.default_rng(1)})

    plain, quoted = read([0.8, 0.6]), read(["0.8", "0.6"])
    assert (plain.seed, plain.grids) == (quoted.seed, quoted.grids)
    assert isinstance(plain.seed, int)
