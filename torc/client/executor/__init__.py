"""Provides `torc.Executor`, which runs calls of Python functions as jobs."""
