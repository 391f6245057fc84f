"""Takes each claimed job from its start to its result."""
