"""Talks to batch schedulers, through one interface."""
