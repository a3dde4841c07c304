"""The search for the circuit with the fewest CNOTs."""
