"""Lists and controls runners and the limits that they share."""
