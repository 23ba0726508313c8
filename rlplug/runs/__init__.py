"""One run: its spec, its folder, training, scoring and reopening."""
