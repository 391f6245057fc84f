"""Writes a workflow to a JSON document, and reads one back."""
