"""Finds a Redis server, connects to it and runs scripts on it."""
