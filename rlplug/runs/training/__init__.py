"""Takes a run to its result."""
