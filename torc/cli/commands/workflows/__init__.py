"""List, change, reset and move whole workflows.

Example:
    torc workflows list
"""

ALIASES = {"init-jobs": "init", "initialize-jobs": "init"}
"""The names that the original Torc's tutorials use."""
