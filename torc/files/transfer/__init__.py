"""Moves files between machines by content, through the broker or a file store."""
