"""What a user can say about how a table is to be read."""

from contextlib import suppress
from typing import Annotated, Any, Literal, get_args

import rlplug
from rlplug_classic.option_lists import PAIRS, WORDS

Role = Literal["state", "action", "next_state", "probability", "reward", "cost", "terminated"]
Doubt = Literal["labels", "comments", "titles", "columns", "numbers", "quotes"]


class TableOptions(rlplug.Config):
    path: str
    """A table, as text or .xlsx, or an npz file from `FiniteModel.save`."""
    start: str | None = None
    """The label of the start state, if not the first row's."""
    columns: Annotated[dict[Role, str], PAIRS] = {}  # noqa: RUF012
    """The headers of columns with other names, as in state=stock,cost=price."""
    sheet: str | None = None
    """The sheet of a workbook, where several hold a table."""
    decimal: Literal["point", "comma"] | None = None
    """The decimal mark, which decides what 1.000 and 1,000 mean."""
    as_written: Annotated[tuple[Doubt, ...], WORDS] = ()
    """What to accept though it looks like a slip: labels, comments, titles, columns, numbers,
    quotes."""

    @classmethod
    def upgraded(cls, stored: dict[str, Any], run_format: int) -> dict[str, Any]:
        if run_format > 1:
            return stored
        # Format 1 took short UTF-8 files for Windows-1252, so a start may be spelled that way.
        with suppress(AttributeError, UnicodeError):
            stored = stored | {"start": stored.get("start", "").encode("cp1252").decode() or None}
        return {"as_written": get_args(Doubt)} | stored
