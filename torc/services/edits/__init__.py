"""Applies an edited spec to the workflow that was made from it."""
