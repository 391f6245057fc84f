"""Finds, reads and removes the logs of jobs."""
