"""`python -m qnfl_qiskit` is the `qnfl` command."""

from qnfl_qiskit.cli.main import main

if __name__ == "__main__":
    main()
