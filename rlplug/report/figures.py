"""The look of all figures."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def new_figure(width: float, height: float) -> Iterator[Any]:
    """A Matplotlib figure, in inches. Draw on it before the block ends."""
    import matplotlib

    from rlplug.report.canvas import STYLE, StyledFigure

    with matplotlib.rc_context(STYLE):
        yield StyledFigure(figsize=(width, height), layout="constrained")


def log_scale(axes: Any, which: str, words: Any = "{x:g}") -> None:
    """Matplotlib's own logarithmic labels need the mathematical text that our style turns off."""
    from matplotlib.ticker import LogLocator, NullFormatter

    getattr(axes, f"set_{which}scale")("log")
    axis, (low, high) = getattr(axes, f"{which}axis"), getattr(axes, f"get_{which}lim")()
    if high < 100 * low:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high > 4 * low else "all"))
    axis.set_major_formatter(words)
    axis.set_minor_formatter(NullFormatter())
