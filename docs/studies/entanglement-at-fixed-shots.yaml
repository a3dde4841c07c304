# What is entanglement worth when shots are limited, and under a device's noise?
# Each design has rank x samples = 4, so perfect training would reach risk 0 with any of them.
qubits: 2
amplitudes: equal
backend: [aer_shots, fake_fez]
budget: [1000, 3000, 10000, 30000]
repetitions: 20
seed: 1
grids:
  - {rank: 1, samples: 4}
  - {rank: 2, samples: 2}
  - {rank: 4, samples: 1}
