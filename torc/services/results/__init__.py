"""Reads the results of attempts, as records, tables and plots."""
