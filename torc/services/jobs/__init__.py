"""Adds, reads and changes jobs."""
