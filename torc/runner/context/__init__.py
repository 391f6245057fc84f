"""Chooses the folder and the environment in which a workflow's jobs run on this runner."""
