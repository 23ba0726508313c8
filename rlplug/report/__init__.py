"""Plots, animations and the HTML report. None needs a display."""
