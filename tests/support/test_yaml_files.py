import pytest
from pydantic import BaseModel, ConfigDict

from qnfl_qiskit.support.errors import InputError
from qnfl_qiskit.support.yaml_files import read_yaml, validated


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_as_editors_save_them(tmp_path, encoding):
    file = tmp_path / "study.yaml"
    file.write_bytes("# Größe\r\ntol: 1e-6\r\nrank: [1, 2]\r\n".encode(encoding))
    assert read_yaml(file) == {"tol": 1e-6, "rank": [1, 2]}


def test_copied_spaces_zeros_and_quoted_digits_are_kept(tmp_path):
    file = tmp_path / "study.yaml"
    file.write_bytes("seed:\u00a00\ntol: 0.01\nname: '007'\n".encode())
    assert read_yaml(file) == {"seed": 0, "tol": 0.01, "name": "007"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a: 1\nb: 2\na: 3\n", "line 3: the key 'a' is given twice"),
        (b"a:\n\tb: 1\n", "line 2.*indent with spaces"),
        (b"- 1\n", "key: value"),
        (b"a: 1\nsamples: 1:4\n", "line 2: a number holds a colon"),
        (b"samples: 010\n", "starts with 0"),
        (b"shots: [4,096]\n", "plain digits"),
        (b"a: \xe9\n", "UTF-8"),
        (b"a: !!python/name:len\n", "line 1"),
        (b"a: " + b"\n " + b"- " * 2000, "cannot be read"),
    ],
    ids=range(9),
)
def test_unreadable_files_name_the_cause(tmp_path, content, message):
    file = tmp_path / "study.yaml"
    file.write_bytes(content)
    with pytest.raises(InputError, match=f"study.yaml.*{message}"):
        read_yaml(file)


def test_every_fault_is_named_by_its_key_and_no_value_is_repeated():
    class Model(BaseModel):
        model_config = ConfigDict(extra="forbid")
        ranks: list[int]
        seed: int

    with pytest.raises(InputError) as caught:
        validated(Model, {"ranks": [1, "private"], "sead": "private"}, "study.yaml")
    for part in ("study.yaml: key 'ranks.2'", "'seed' is missing", "'sead'. Did you mean 'seed'?"):
        assert part in str(caught.value)
    assert "private" not in str(caught.value)
    assert caught.value.__context__ is None


def test_anchors_and_merge_keys_work(tmp_path):
    file = tmp_path / "study.yaml"
    file.write_text("a: &base {rank: &ranks [1, 2], seed: 1}\nb: {<<: *base, seed: 2}\nc: *ranks")
    assert read_yaml(file) == {
        "a": {"rank": [1, 2], "seed": 1},
        "b": {"rank": [1, 2], "seed": 2},
        "c": [1, 2],
    }


def doubling(form):
    levels = (f"n{i + 1}: &n{i + 1} {form.replace('*', f'*n{i}')}" for i in range(20))
    return "\n".join(["n0: &n0 {x: 1}", *levels])


@pytest.mark.parametrize(
    "text",
    [
        doubling("[*, *]"),
        doubling("{<<: [*, *]}"),
        f"a: &long {'x' * 5000}\nb: [{'*long, ' * 300}]",
        "a: &loop [*loop]",
    ],
    ids=["lists", "merge keys", "long text", "a loop"],
)
def test_aliases_that_stand_for_too_much_are_refused(tmp_path, text):
    (tmp_path / "study.yaml").write_text(text)
    with pytest.raises(InputError, match=r"study.yaml, line \d+: with its aliases"):
        read_yaml(tmp_path / "study.yaml")
