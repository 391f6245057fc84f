"""Handles the declared inputs and outputs of attempts, off the loop's thread."""
