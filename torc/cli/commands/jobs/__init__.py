"""List, inspect and change jobs.

Example:
    torc jobs list 1 --status failed
"""
