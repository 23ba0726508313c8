"""Deep agents on Stable-Baselines3. Adapt another algorithm with `OnPolicy` or `OffPolicy`."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
