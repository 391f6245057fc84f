"""Plain values and rules. Nothing here does I/O."""
