"""torc runs graphs of shell jobs on whatever machines you have."""
