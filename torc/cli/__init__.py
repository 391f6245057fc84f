"""Implements the `torc` command."""
