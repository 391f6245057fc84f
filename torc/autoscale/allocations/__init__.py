"""Submits, tracks and cancels allocations."""
