"""Who shows the progress of a search. It stands alone, so that commands start quickly."""

from collections.abc import Callable
from contextlib import AbstractContextManager

displays: list[Callable[[str, float], AbstractContextManager[Callable[[float], None]]]] = []
"""The last shows each search. It gets the task's name and the budget, and then the time so far."""
