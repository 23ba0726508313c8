"""Reinforcement learning where you know the right answer.

This is the one public facade. Its names are listed in `__init__.pyi` and load on first use.
Importing it registers the Gymnasium ids of all installed plugins.
"""

import lazy_loader

__getattr__, __dir__, _names = lazy_loader.attach_stub(__name__, __file__)
__all__ = [name for name in _names if name not in ("eval", "list")]

from rlplug.registry.startup import register_installed_ids  # noqa: E402

register_installed_ids()
