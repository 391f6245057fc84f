"""Stores jobs, with their dependencies and results."""
