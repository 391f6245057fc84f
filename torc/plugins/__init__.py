"""Plugs torc into other tools."""
