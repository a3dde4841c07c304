"""Shots that cost nothing: simulators and device models."""
