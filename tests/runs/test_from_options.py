from qnfl_qiskit.runs.from_options import DataSettings, trial_folder
from qnfl_qiskit.storage.folders import claim_folder


def test_the_seed_that_a_run_drew_leads_back_to_its_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def folder(seed):
        return trial_folder(DataSettings(qubits=1, rank=2), seed, ansatz=None, backend="aer_shots")

    with claim_folder(folder(None), "training", {}, None) as run:
        assert folder(run.seed) == run.path
        assert folder(run.seed + 1) != run.path
