"""Talks to batch schedulers through one interface, `backend.Backend`.

To add a scheduler, subclass `Backend` in a folder of its own and name the class in `registry.py`,
or in the entry point group `torc.schedulers` of another package.
"""
