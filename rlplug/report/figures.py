"""The look of all figures."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

STYLE: Any = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 11,
    "legend.frameon": False,
    "legend.fontsize": 9,
    "savefig.dpi": 120,
    "svg.hashsalt": "rlplug",
    # Users' labels stay text, also with a $ in them.
    "text.parse_math": False,
    "text.usetex": False,
}


@contextmanager
def new_figure(width: float, height: float) -> Iterator[Any]:
    """A Matplotlib figure, in inches. Save it before the block ends."""
    import matplotlib
    from matplotlib.figure import Figure

    with matplotlib.rc_context(STYLE):
        yield Figure(figsize=(width, height), layout="constrained")


def log_scale(axes: Any, which: str, words: Any = "{x:g}") -> None:
    """Matplotlib's own logarithmic labels need the mathematical text that `STYLE` turns off."""
    from matplotlib.ticker import LogLocator, NullFormatter

    getattr(axes, f"set_{which}scale")("log")
    axis, (low, high) = getattr(axes, f"{which}axis"), getattr(axes, f"get_{which}lim")()
    if high < 100 * low:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high > 4 * low else "all"))
    axis.set_major_formatter(words)
    axis.set_minor_formatter(NullFormatter())
