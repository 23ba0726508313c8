"""Lets environments that draw with SDL do so without a screen or a sound card."""

import os


def draw_offscreen() -> None:
    # Not "dummy": some environments take that as a sign to draw nothing.
    os.environ.setdefault("SDL_VIDEODRIVER", "offscreen")
    os.environ.setdefault("SDL_AUDIODRIVER", "dummy")
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
