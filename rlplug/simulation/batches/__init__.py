"""Many copies of an environment that step together."""
