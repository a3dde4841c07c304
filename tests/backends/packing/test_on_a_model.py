from dataclasses import replace

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.transpiler import InstructionProperties
from qiskit_aer.noise import NoiseModel
from qiskit_ibm_runtime.fake_provider import FakeAlgiers, FakeGuadalupeV2

import qnfl_qiskit as qnfl
from qnfl_qiskit.backends.devices import fake_device
from qnfl_qiskit.backends.names import resolve_backend
from qnfl_qiskit.backends.packing.chip import ChipMap
from qnfl_qiskit.backends.requests import Circuits, Part, Request
from qnfl_qiskit.backends.simulated import device_model
from qnfl_qiskit.backends.simulated.noise import GateNoise
from qnfl_qiskit.compiling.footprint import side_by_side
from qnfl_qiskit.runs.place_noise import place_noise
from tests.backends.circuits import opened, probe, random_rows
from tests.cli.invoke import invoke, invoke_json
from tests.oracle import probabilities_on_aer
from tests.problems import problem

LOGICAL = probe()
PROBE = Circuits("probe", lambda: [LOGICAL])


def counts_of(runner, shots, rows=1):
    return runner.answer(Request([Part(PROBE, LOGICAL.parameters, random_rows(rows))], shots))[0]


@pytest.fixture
def entry(tmp_path, monkeypatch):
    def write(keys):
        (tmp_path / "backends.yaml").write_text(f"own: {{type: fake, device: fake_fez, {keys}}}")
        return "own"

    monkeypatch.chdir(tmp_path)
    return write


def test_each_place_has_the_noise_that_aer_gives_its_qubits():
    runner, noise = opened("fake_guadalupe", 1), NoiseModel.from_backend(FakeGuadalupeV2())
    counts, (circuit,) = counts_of(runner, 2_000_000), runner.compiled(PROBE)
    numbers, found, expected = np.unique(counts.places), [], []
    for number in numbers:
        moved = side_by_side([(circuit, runner.chip.moves(circuit, number))], 16)
        expected.append(probabilities_on_aer(moved.assign_parameters(random_rows(1)[0]), noise))
        own = counts.places == number
        found.append(np.bincount(counts.outcomes[own].astype(int), counts.counts[own], 8))
    apart = np.abs((found / np.sum(found, 1, keepdims=True))[:, None] - expected).sum(axis=2)
    assert len(numbers) > 2
    assert apart.diagonal().max() < 0.005 < np.median(apart)
    assert (runner.jobs, runner.shots) == (1, 2_000_000)
    assert runner.qpu_seconds == pytest.approx(2 + 2e6 / len(numbers) * 252e-6, rel=0.03)


def test_it_packs_only_where_that_saves_time_that_matters():
    runner = opened("fake_fez", 1)
    assert counts_of(runner, 15_000).places is None
    first, second = counts_of(runner, 30_000), counts_of(runner, 1000, rows=40)
    assert len(set(first.places)) > 20
    assert set(first.places) <= set(runner.chip.tiling(*runner.compiled(PROBE)).places)
    assert second.totals().tolist() == [1000] * 40


def test_an_entry_limits_the_copies_and_the_qubits(entry):
    assert counts_of(opened(entry("max_copies: 1"), 1), 50_000).places is None
    assert len(set(counts_of(opened(entry("max_copies: 3"), 1), 50_000).places)) == 3
    runner = opened(entry("physical_qubits: [0-15, 16, 23]"), 1)
    assert len(set(counts_of(runner, 50_000).places)) > 2
    places = runner.chip.tiling(*runner.compiled(PROBE)).places
    assert set().union(*places.values()) <= {*range(17), 23}


@pytest.mark.parametrize("written", ["[3, 1, 2, 7]", "[1-3, 7]", "'1 - 3, 7'", "1..3 7", "[1–3,7]"])  # noqa: RUF001
def test_qubits_may_be_listed_or_given_as_ranges(entry, written):
    assert resolve_backend(entry(f"physical_qubits: {written}")).limits == (None, (1, 2, 3, 7))


@pytest.mark.parametrize(
    "keys",
    [
        *(f"physical_qubits: {each}" for each in ("40", "[]", "[-1]", "[5-2]", "all", "[1.5]")),
        *(f"max_copies: {each}" for each in ("0", "2.5", "yes", "all")),
    ],
)
def test_a_limit_that_is_unclear_is_refused_by_its_key(entry, keys):
    with pytest.raises(qnfl.InputError, match=f"entry 'own': key '{keys.split(':')[0]}'"):
        resolve_backend(entry(keys))


def test_a_place_that_fails_unseen_costs_only_its_shots_and_shows_in_the_figure(
    tmp_path, monkeypatch
):
    def train(out):
        return qnfl.train(
            problem(1, rank=2), backend="fake_algiers", budget=60_000, out=out, seed=1
        )

    good = train(tmp_path / "good")
    (tiling,) = ChipMap.read(tmp_path / "good").tilings
    broken, (number, qubits) = FakeAlgiers().target, next(iter(tiling.places.items()))
    for pair in (pair for pair in broken["cx"] if set(pair) <= set(qubits)):
        broken.update_instruction_properties("cx", pair, InstructionProperties(3e-7, 0.6))
    monkeypatch.setattr(device_model, "GateNoise", lambda *_: GateNoise(broken))
    monkeypatch.setattr(
        device_model.DeviceModelRunner, "target", fake_device("fake_algiers").target
    )
    bad = train(tmp_path / "bad")

    noise = place_noise(bad)
    assert noise.pop(number).noise > 0.9 > 0.4 > max(each.noise for each in noise.values())
    assert bad.risk < 1e-3
    assert 1.05 * good.fit_error < bad.fit_error < 2 * good.fit_error
    assert str(tmp_path / "bad" / "chip.png") in invoke_json("plot", tmp_path / "bad")["figures"]


def test_transpile_foresees_the_time_of_a_packed_run(tmp_path, entry):
    options = ["--qubits", 1, "--budget", 60_000, "--seed", 1, "--backend", entry("max_copies: 4")]
    planned = invoke_json("transpile", *options)["training"]
    assert planned["side_by_side"] == 4
    spent = invoke_json("train", *options)["qpu_seconds"]
    assert planned["seconds"] == pytest.approx(spent, rel=0.1)
    assert "max_copies=4" in invoke("backends")[1]


def test_circuits_that_are_compared_meet_the_same_qubits_whatever_their_cnots():
    star = QuantumCircuit(4)
    star.cx(0, [1, 2, 3])
    star.measure_all()
    path = probe(4).assign_parameters([1, 2, 3, 4])
    runner, circuits = opened("fake_fez", 1), Circuits("both", lambda: [path, star])
    for compared in (None, "circuits"):
        part = Part(replace(circuits, compared=compared), (), np.empty((1, 0)))
        first, second = runner.answer(Request([part], 20_000))
        assert (set(first.places) == set(second.places)) == bool(compared)


def test_a_result_says_on_how_many_places_it_ran(entry):
    options = {"backend": entry("max_copies: 3"), "seed": 1}
    qnfl.train(problem(1, 2), overlap="randomized", budget=60_000, out="run", **options)
    run = qnfl.load_result("run")
    packed, alone = (qnfl.evaluate(run, shots=shots, **options) for shots in (60_000, 100))
    for result in (run, packed):
        assert "on 3 places of the chip" in repr(result)
        assert result.as_dict()["side_by_side"] == 3
    assert alone.side_by_side == 1
    assert "side by side" not in repr(alone)
