"""Knows who calls over HTTP, and what each caller may do."""
