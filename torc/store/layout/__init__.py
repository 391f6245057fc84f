"""Defines how values are written down in Redis. docs/storage.md describes the format."""
