"""Plain values, rules and small helpers. Nothing here talks to the broker."""
