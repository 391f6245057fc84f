"""Provides the Python API: the clients, the builder of workflows and the executor."""
