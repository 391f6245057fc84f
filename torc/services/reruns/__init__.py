"""Decides which jobs have to run again, and resets them."""
