"""Sorts out what went wrong in a workflow: failure groups, flaky jobs, reports, comparisons."""
