# How does white noise in the outputs raise the risk, when all kinds of data get the same shots?
# Each design determines the target, so with exact outputs the risk would be 0 at any noise.
qubits: 2
noise: [0, 0.2, 0.4, 0.6, 0.8]
amplitudes: equal
backend: aer_shots
optimizer: tomography
budget: 25920
repetitions: 20
seed: 1
grids:
  - {rank: 4, samples: 1}
  - {rank: 1, samples: 8}
  - {structure: mixed, rank: 2, samples: 8}
