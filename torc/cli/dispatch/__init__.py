"""Finds the command that a command line names, and reads the flags that all commands take."""
