# What does entanglement gain in samples, and cost in the gradient's size?
qubits: 4
rank: 16
entropy: [0, 0.5, 1, 2, 4]
samples: [1, 2, 4, 8, 16]
optimizer: lbfgs
tol: 1e-3
layers: 38
repetitions: 20
seed: 1
