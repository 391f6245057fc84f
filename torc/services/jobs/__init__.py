"""Adds, reads and changes jobs, and reads their results and logs."""
