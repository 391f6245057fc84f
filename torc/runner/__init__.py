"""Claims jobs from the broker and runs them on this machine."""
