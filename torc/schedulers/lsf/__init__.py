"""Talks to LSF."""
