"""Reads the size of a file that need not exist."""

import os


def size_or_zero(path: str | None) -> int:
    """The bytes in a file, or 0 if it cannot be found."""
    try:
        return os.stat(path).st_size if path else 0
    except OSError:
        return 0
