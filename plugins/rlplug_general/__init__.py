"""Agents for any problem: the baselines, and `auto`, which picks a learner."""
