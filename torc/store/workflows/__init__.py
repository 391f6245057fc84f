"""Stores workflows, with their tables, documents and events."""
