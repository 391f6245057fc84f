"""Summarises and draws graphs of jobs."""
