"""Implements each use case once, for the command line, the Python client and HTTP."""
