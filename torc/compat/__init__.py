"""Implements the original Torc's Python client over `torc.client` and the services."""
