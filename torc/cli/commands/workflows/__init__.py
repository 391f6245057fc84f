"""List, change, reset and move whole workflows.

Example:
    torc workflows list
"""
