# How many samples does a Heisenberg chain need, from three kinds of input?
target: ../../circuits/heisenberg.qasm
ansatz: ../../circuits/heisenberg_ansatz.qasm
samples: [1, 2, 3, 4, 5]
grids:
  - structure: product
  - structure: random
  - {structure: random, rank: 4, amplitudes: equal}
repetitions: 20
seed: 1
