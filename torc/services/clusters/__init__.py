"""Submits workflows to a scheduler, watches them and recovers their jobs."""
