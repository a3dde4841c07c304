"""Training sets: their construction, analysis and files."""
