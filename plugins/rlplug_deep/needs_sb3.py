"""Imported before torch and SB3, so that their absence is explained."""

from rlplug_deep.installed import require

require("a deep agent", "torch", "stable_baselines3", "sb3_contrib")
