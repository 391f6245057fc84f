"""Holds small helpers that are not particular to torc."""
