"""The Python API: the clients, and the builder of workflows."""
