"""Compares what jobs and allocations asked for with what they used."""
