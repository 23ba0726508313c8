"""Baselines, planners, and tabular TD and Monte Carlo. Build a new rule on `TDAgent`."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
