from pathlib import Path

import pytest

from qnfl_qiskit.backends.names import resolve_backend
from qnfl_qiskit.support.errors import InputError
from tests.backends.paid import one_job
from tests.backends.stand_in import TOKEN
from tests.cli.invoke import invoke, invoke_json

SHIPPED = Path(__file__).parents[2] / "backends.yaml"


@pytest.fixture(autouse=True)
def file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path / "backends.yaml"


@pytest.mark.parametrize(
    ("typed", "name", "kind"),
    [
        ("exact", "exact", "exact"),
        ("aer-statevector", "aer_statevector", "statevector"),
        ("Aer_Shots", "aer_shots", "shots"),
        ("fake_fez", "fake_fez", "fake"),
        ("ibm", "ibm", "hardware"),
        ("ibm_fez", "ibm_fez", "hardware"),
    ],
)
def test_built_in_names_need_no_file(typed, name, kind):
    backend = resolve_backend(typed)
    assert (backend.name, backend.kind) == (name, kind)
    assert backend.identity.as_stored()["backend"]["name"] == name


@pytest.mark.parametrize(
    ("backend", "message"),
    [("fake_fes", "Did you mean 'fake_fez'"), (3, "BackendV2")],
)
def test_an_unknown_backend_is_refused(backend, message):
    with pytest.raises(InputError, match=message):
        resolve_backend(backend)


def test_aers_options_reach_aer(file):
    file.write_text("mine:\n  type: aer_shots\n  options: {method: stabilizer}\n")
    with pytest.raises(RuntimeError, match="stabilizer"):
        one_job(None, "mine")


def test_the_cap_is_no_part_of_a_runs_identity_but_twirling_is(file):
    def identity(line):
        file.write_text(f"ibm:\n  type: ibm\n  {line}\n")
        return resolve_backend("ibm").identity

    assert identity("") == identity("max_qpu_seconds: 1e2") != identity("twirl_gates: yes")


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("type: ibm\n  max_qpu_second: 5", "'max_qpu_second'. Did you mean 'max_qpu_seconds'"),
        ("type: ibm\n  max_qpu_seconds: -5", "'max_qpu_seconds'.*greater than 0"),
        ("type: ibm\n  max_qpu_seconds: yes", "'max_qpu_seconds'.*number"),
        ("type: ibm\n  mode: session", "'mode'.*billed by wall time"),
        ("type: ibm\n  dynamical_decoupling: XY5", "'dynamical_decoupling'.*XY4"),
        ("type: imb", "'type'.*Did you mean 'ibm'"),
        ("device: fake_fez", "'type' is missing"),
        ("type: fake", "'device' is missing"),
        ("type: fake\n  device: fake_fes", "'device'.*Did you mean 'fake_fez'"),
        ("type: aer_shots\n  options: {metod: x}", "'options.metod'.*Did you mean 'method'"),
        ("type: aer_shots\n  options: {method: x}", "'options.method'"),
        ("type: aer_shots\n  options: {seed_simulator: 1}", "'options.seed_simulator'.*--seed"),
    ],
)
def test_a_mistyped_entry_is_named_with_its_key(file, lines, message):
    file.write_text(f"good:\n  type: ibm\nmine:\n  {lines}\n")
    with pytest.raises(InputError, match=f"backends.yaml, entry 'mine': .*{message}"):
        resolve_backend("mine")


def test_values_may_be_quoted_left_empty_or_in_another_case(file):
    lines = ["type: IBM", "mode: Batch", "max_qpu_seconds: '9'", "dynamical_decoupling: xy4"]
    file.write_text("\n  ".join(["mine:", *lines, "device:"]))
    entry = resolve_backend("mine").entry
    assert (entry.mode, entry.max_qpu_seconds) == ("batch", 9)
    assert (entry.dynamical_decoupling, entry.device) == ("XY4", None)


def test_a_simulators_name_cannot_be_turned_into_hardware(file):
    file.write_text("fake_fez:\n  type: ibm\n")
    with pytest.raises(InputError, match="built in as another kind"):
        resolve_backend("fake_fez")
    file.write_text("Fake-Fez:\n  type: ibm\n")
    assert resolve_backend("fake_fez").kind == "fake"


def test_an_option_that_cannot_run_here_blocks_only_its_own_entry(file):
    file.write_text("mine:\n  type: aer_shots\n  options: {device: TPU}\n")
    assert resolve_backend("aer_shots").kind == "shots"
    assert "'options.device'" in invoke("backends")[2]


@pytest.mark.parametrize(
    "text",
    [
        "mine:\n  type: ibm\n  token: short-SECRET",
        "mine:\n  type: aer_shots\n  options: {API_key: short-SECRET}",
        "token: short-SECRET",
        f"mine:\n  type: ibm\n  account: {TOKEN}",
        f"mine:\n  type: {TOKEN}",
        f"mine:\n  type: ibm\n  {TOKEN}:",
        f"{TOKEN}:\n  type: ibm",
        f"mine:\n  type: ibm\n  token:{TOKEN}",
        f"mine:\n  type: ibm\n  token: '{TOKEN}",
        f"mine:\n  type: ibm\n  token: *{TOKEN}",
    ],
)
def test_a_token_in_the_file_is_refused_and_not_echoed(file, text):
    file.write_text(text)
    status, stdout, stderr = invoke("backends")
    assert status == 2
    assert "backends.yaml" in stderr
    assert "SECRET" not in stdout + stderr
    assert TOKEN not in stdout + stderr


def test_init_writes_the_repositorys_file_and_never_replaces_one(file):
    listed = invoke_json("backends", "--init")
    assert file.read_bytes() == SHIPPED.read_bytes()
    kinds = {each["name"]: each["kind"] for each in listed["backends"]}
    assert [kinds[n] for n in ("aer_single", "noisy_fez", "my_ibm")] == [
        "shots",
        "fake",
        "hardware",
    ]
    file.write_text("# mine\n")
    assert invoke("backends", "--init")[0] == 2
    assert file.read_text() == "# mine\n"


def test_only_online_listing_signs_in(ibm):
    assert invoke("backends")[0] == 0
    assert not ibm.calls
    assert "ibm_algiers on the instance open, plan open" in invoke("backends", "--online")[1]
    assert not ibm.jobs


def test_a_named_file_must_exist_even_for_exact():
    with pytest.raises(InputError, match="fake_fez"):  # --backends, mistyped for --backend
        resolve_backend("exact", "fake_fez")
