"""Shots that cost money: the cap, the journal, and the providers."""
