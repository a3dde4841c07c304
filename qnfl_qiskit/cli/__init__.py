"""The `qnfl` command: parsing and printing, nothing else."""
