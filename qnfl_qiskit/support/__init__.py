"""Plumbing that every layer shares: errors, limits, seeds, files, progress and display."""
