"""A rate that may change during training."""

import math
from typing import Any, Self

from pydantic_core import core_schema

_FORMS = (
    "a number, visits:POWER[:FRACTION], linear:START:END[:FRACTION] or"
    " geometric:START:END[:FRACTION]"
)
_NUMBERS = {"constant": (1,), "visits": (1, 2), "linear": (2, 3), "geometric": (2, 3)}


class Schedule:
    """`0.1` is constant. `visits:0.6` is n^−0.6 at the n-th visit, and `visits:0.8:0.02` also
    halves n after every 2% of the budget, so that it can follow a moving target.

    `linear:1:0.1:0.5` goes from 1 to 0.1 over the first half of the budget and stays there;
    `geometric` does so by a constant factor. The fraction is 1 unless given.
    """

    def __init__(self, description: "float | str | Schedule") -> None:
        self.text = str(description).strip().lower()
        kind, *words = self.text.split(":") if ":" in self.text else ("constant", self.text)
        try:
            numbers = [float(word) for word in words]
        except ValueError:
            numbers = []
        if len(numbers) not in _NUMBERS.get(kind, ()):
            raise ValueError(f"it must be {_FORMS}")
        if not all(0 <= number < math.inf for number in numbers):
            raise ValueError("its numbers must be finite and at least 0")
        self.kind = kind
        if kind == "visits":
            self.power, numbers = numbers[0], [1.0, 1.0, *numbers[1:]]
        else:
            self.power = 0.0
        self.start = numbers[0]
        self.end = numbers[1] if len(numbers) > 1 else self.start
        self.fraction = numbers[2] if len(numbers) > 2 else 1.0
        if not 0 < self.fraction <= 1:
            raise ValueError("its fraction of the budget must be above 0 and at most 1")
        if kind == "geometric" and min(self.start, self.end) == 0:
            raise ValueError("a geometric schedule never reaches 0")

    @property
    def largest(self) -> float:
        return max(self.start, self.end)

    def at(self, progress: float, visits: int = 1) -> float:
        """The rate when the share `progress` of the budget is spent."""
        share = min(progress / self.fraction, 1.0)
        if self.kind == "geometric":
            return float(self.start * (self.end / self.start) ** share)
        return float((self.start + (self.end - self.start) * share) * visits**-self.power)

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"Schedule({self.text!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Schedule) and self.text == other.text

    def __hash__(self) -> int:
        return hash(self.text)

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: Any) -> core_schema.CoreSchema:
        def plain(schedule: Self) -> float | str:
            return schedule.start if schedule.kind == "constant" else schedule.text

        serializer = core_schema.plain_serializer_function_ser_schema(plain)
        return core_schema.no_info_plain_validator_function(cls, serialization=serializer)
