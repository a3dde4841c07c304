# How many product states does an Ising chain need, at 20, 50 and 100 qubits?
structure: product
samples: [1, 2, 4, 8, 16]
layers: 7
grids:
  - target: ../../circuits/wide/ising_20.qpy
    initial_circuit: ../../circuits/wide/trotter_20.qpy
  - target: ../../circuits/wide/ising_50.qpy
    initial_circuit: ../../circuits/wide/trotter_50.qpy
  - target: ../../circuits/wide/ising_100.qpy
    initial_circuit: ../../circuits/wide/trotter_100.qpy
repetitions: 3
seed: 1
