from qnfl_qiskit.runs.from_options import _paid_folder
from qnfl_qiskit.storage.folders import claim_folder
from qnfl_qiskit.storage.identity import Identity


def test_the_seed_that_a_run_drew_leads_back_to_its_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def folder(seed):
        return _paid_folder({"qubits": 1, "rank": 2}, {"backend": "ibm"}, seed)

    with claim_folder(folder(None), "training", Identity({}), None) as run:
        assert folder(run.seed) == run.folder
        assert folder(run.seed + 1) != run.folder
