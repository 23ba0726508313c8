"""Sends the metrics of runs to outside trackers."""
