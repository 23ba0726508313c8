"""A figure that keeps rlplug's look after `plot` has returned it. This loads Matplotlib."""

import io
from typing import Any

import matplotlib
from matplotlib.figure import Figure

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


class StyledFigure(Figure):
    """Ticks are made only as it is drawn."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with matplotlib.rc_context(STYLE):
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> bytes:
        """A notebook shows it, whether or not pyplot was imported."""
        self.savefig(buffer := io.BytesIO(), format="png", dpi=90)
        return buffer.getvalue()
