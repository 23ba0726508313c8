"""The range in which `rlplug tune` searches for an option's value."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Search:
    """Annotates an option: `alpha: Annotated[float, rlplug.Search(0.01, 1, log=True)] = 0.1`.

    Give `low` and `high`, which are whole numbers for a whole-number option, or `choices`.
    With a `form` such as "visits:{}", the number is put into that text.
    """

    low: float = 0.0
    high: float = 1.0
    log: bool = False
    choices: tuple[Any, ...] = ()
    form: str | None = None
