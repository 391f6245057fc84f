"""Identifies folders and files across machines."""
