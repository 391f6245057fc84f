"""Stores runners, their sessions and the limits that they share."""
