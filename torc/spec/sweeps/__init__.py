"""Expands an entry that has parameters into one instance for each of their combinations."""
