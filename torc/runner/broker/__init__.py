"""Keeps the runner's link to the broker: results, the lease, wakeups and maintenance."""
