"""Finds out what the machine, or the allocation, has to offer."""
