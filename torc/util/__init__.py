"""Small helpers that are not particular to torc."""
