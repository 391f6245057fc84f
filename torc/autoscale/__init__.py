"""Keeps the allocations of a workflow in line with its jobs, on any scheduler."""
