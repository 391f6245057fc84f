"""Fires a workflow's actions on a runner."""
