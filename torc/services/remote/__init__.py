"""Runs a workflow on machines that are reached through SSH."""
