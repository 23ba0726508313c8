"""Writes a new plugin that works as it is."""
