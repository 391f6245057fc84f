"""Checks the schedulers, and runs a trial job, for `torc doctor`."""
