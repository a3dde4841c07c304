"""`python -m qnfl_qiskit` is the `qnfl` command."""

from qnfl_qiskit.cli.main import run

if __name__ == "__main__":
    run()
