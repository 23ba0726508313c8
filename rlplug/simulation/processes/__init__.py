"""Copies of an environment that live in other processes."""
