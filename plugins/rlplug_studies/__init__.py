"""Reproductions of known results. Each module's `reproduce` fills an `rlplug.Study`."""
