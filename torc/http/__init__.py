"""Serves torc over HTTP."""
