# Named backends for qnfl. Use one with `--backend NAME`, or `backend="NAME"` in Python.
# These need no entry: exact, aer_statevector, aer_shots, fake_fez (or any fake device) and ibm.
# `qnfl backends` checks this file.
#
# Never put an API token here. Set QISKIT_IBM_TOKEN, or use QiskitRuntimeService.save_account.

# Aer without noise. Everything under `options` goes to AerSimulator.
aer_single:
  type: aer_shots            # or aer_statevector, for the exact loss
  options:
    precision: single
    max_parallel_threads: 2

# The gates, edges and noise of a snapshot of an IBM device. It runs on this machine, for free.
noisy_fez:
  type: fake
  device: fake_fez
  twirl_gates: false
  twirl_measurements: false
  # max_copies and physical_qubits work as on the real device below

# A real IBM device. Every key but `type` may be left out.
my_ibm:
  type: ibm
  # device: ibm_fez          # left out: the least busy one
  # account: work            # a saved account; left out: QISKIT_IBM_TOKEN, or the default account
  # instance: my-instance    # a name or a CRN; left out: the account's own, or else a free one
  mode: job                  # or batch
  max_qpu_seconds: 60        # the cap on a whole run's device time, across resumes
  # max_copies: 10           # the most circuits side by side; 1 turns that off
  # physical_qubits: [0-59]  # the only qubits to use
  dynamical_decoupling: false  # or XX, XpXm, XY4
  twirl_gates: false
  twirl_measurements: false

# Any other device. The circuits are written to the run's folder, and the same command goes on once
# you have put their counts there.
my_lab:
  type: files
