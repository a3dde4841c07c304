"""The fidelity loss, the training methods and their result."""
