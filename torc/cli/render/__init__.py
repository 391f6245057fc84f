"""Lays out what commands print."""
