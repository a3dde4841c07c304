import numpy as np
from qiskit import QuantumCircuit, qpy


def written(name, content):
    with open(name, "wb") as file:
        if isinstance(content, np.ndarray):
            np.save(file, content)
        elif isinstance(content, QuantumCircuit | list):
            qpy.dump(content, file)
        else:
            file.write(content if isinstance(content, bytes) else content.encode())
    return name
