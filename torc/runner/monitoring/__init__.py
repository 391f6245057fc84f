"""Measures the memory and CPU that jobs and machines use."""
