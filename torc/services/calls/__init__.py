"""Submits calls of Python functions as jobs, follows their results and finds them runners."""
