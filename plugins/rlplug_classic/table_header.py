"""Which line of a table is its header, and what each column holds."""

import difflib
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import rlplug
from rlplug_classic.table_options import Role, TableOptions

TITLE_LINES = 50
BRACKETED = re.compile(r"\([^)]*\)")
_NAMES: dict[Role, tuple[str, ...]] = {
    "state": ("state", "s", "from", "fromstate", "currentstate"),
    "action": ("action", "a"),
    "next_state": ("nextstate", "s'", "next", "snext", "sprime", "state'", "to", "tostate"),
    "probability": ("probability", "p", "prob"),
    "reward": ("reward", "r"),
    "cost": ("cost", "costs"),
    "terminated": ("terminated", "terminal", "done", "isterminated", "isterminal", "isdone"),
}
# These count only where no column has one of the names above, since they may be an index.
_INDEX_NAMES = {"state": "idstatefrom", "action": "idaction", "next_state": "idstateto"}
_REQUIRED: tuple[Role, ...] = ("state", "action", "next_state", "probability", "reward")
_ENDINGS = ("end", "ends", "ended", "final", "finished", "absorbing", "termination", "gameover")


class NoHeader(rlplug.InputError):
    """No line has all the columns that a table needs."""


@dataclass(frozen=True)
class Header:
    line: int
    titles: Sequence[str]
    places: dict[str, int]
    """The column of each role. There is a reward or a cost, never both."""

    @property
    def pay(self) -> str:
        return "cost" if "cost" in self.places else "reward"

    def is_repeated_by(self, cells: Sequence[str]) -> bool:
        return all(_bare(cells[n]) == _bare(self.titles[n]) for n in self.places.values())


def find_header(
    candidates: Iterable[tuple[int, Sequence[str]]], name: str, options: TableOptions
) -> Header:
    """The first of the numbered rows that names all the columns."""
    best = (1, list(_REQUIRED))
    for line, titles in candidates:
        found = {role: _columns_for(role, titles, options) for role in _NAMES}
        paid = "reward" if found["cost"] else None
        missing = [role for role in _REQUIRED if not found[role] and role != paid]
        if not missing:
            return Header(line, titles, _settle(found, titles, f"{name}, line {line}", options))
        best = min(best, (line, missing), key=lambda row: len(row[1]))
    line, missing = best
    if len(missing) > 3:
        raise NoHeader(
            f"{name} has no header.\nThe columns are {', '.join(_REQUIRED)} (or cost) and,"
            " optionally, terminated. Name others with --env-set columns=state=HEADER,action=…\n"
            "If it is a map, use gridworld --env-set layout=FILE."
        )
    raise NoHeader(
        f"{name}, line {line}: the header lacks {', '.join(missing)}.\nRename the columns, or"
        f" name them with --env-set columns={','.join(f'{role}=HEADER' for role in missing)}."
    )


def _columns_for(role: Role, titles: Sequence[str], options: TableOptions) -> list[int]:
    if role in options.columns:
        named = _key(options.columns[role])
        return [n for n, title in enumerate(titles) if named and _key(title) == named]
    if role in ("reward", "cost") and {"reward", "cost"} & options.columns.keys():
        return []
    taken = set(map(_key, options.columns.values()))
    free = [(n, _bare(title)) for n, title in enumerate(titles) if _key(title) not in taken]
    return [n for n, title in free if title in _NAMES[role]] or [
        n for n, title in free if title == _INDEX_NAMES.get(role)
    ]


def _settle(
    found: dict[Role, list[int]], titles: Sequence[str], where: str, options: TableOptions
) -> dict[str, int]:
    for role, title in options.columns.items():
        if title and not found[role]:
            hint = rlplug.near_miss(title, titles)
            raise rlplug.InputError(f"{where}: there is no column {title!r} for {role}.{hint}")
    if found["reward"] and "columns" in options.as_written and "cost" not in options.columns:
        found["cost"] = []
    if found["reward"] and found["cost"]:
        reward, cost = titles[found["reward"][0]], titles[found["cost"][0]]
        raise rlplug.InputError(
            f"{where}: there is both a reward and a cost. Put the net reward into one column, or"
            f' choose with --env-set "columns=reward={reward}" or "columns=cost={cost}".'
        )
    places: dict[str, int] = {}
    for role, columns in found.items():
        if len(columns) > 1:
            raise rlplug.InputError(
                f"{where}: two columns both mean {role}: {titles[columns[0]]!r} and"
                f" {titles[columns[1]]!r}. Remove one, or name one with --env-set"
                f" columns={role}=HEADER."
            )
        if columns and columns[0] in places.values():
            raise rlplug.InputError(f"{where}: columns gives {titles[columns[0]]!r} two roles.")
        if columns:
            places[role] = columns[0]
    settled = "terminated" in places or "terminated" in options.columns
    if not settled and "columns" not in options.as_written:
        _check_no_ending([t for n, t in enumerate(titles) if n not in places.values()], where)
    return places


def _check_no_ending(others: list[str], where: str) -> None:
    """To ignore a column that was meant to end episodes would change the problem."""
    for title in others:
        word = _bare(title)
        if word in _ENDINGS or difflib.get_close_matches(word, _NAMES["terminated"][:3], 1, 0.8):
            raise rlplug.InputError(
                f"{where}: the column {title!r} is not known. Did you mean terminated? Then"
                " rename it. To ignore it, use --env-set as_written=columns."
            )


def _key(title: str) -> str:
    return re.sub(r"[\s_#?,;|-]", "", re.sub("[′’‘`´]", "'", title)).lower()


def _bare(title: str) -> str:
    """Without a unit, or the arguments of r(s,a,s')."""
    return _key(BRACKETED.sub("", title))
