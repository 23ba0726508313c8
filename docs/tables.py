"""Writes the tables of agents and environments from the registry: python docs/tables.py"""

import re
from pathlib import Path

import rlplug

HERE = Path(__file__).parent
COLUMNS = {
    "agents": ["name", "summary", "observes", "acts", "needs"],
    "envs": ["name", "id", "summary", "observes", "acts", "offers"],
}
PAGES = {"agents": HERE / "agents.md", "envs": HERE / "environments.md"}


def cell(row, column):
    value = row[column] or ""
    return (
        f"`{value}`"
        if column in ("name", "id")
        else value
        if isinstance(value, str)
        else ", ".join(value)
    )


def page_with_table(kind):
    columns = COLUMNS[kind]
    rows = [row for row in rlplug.list(kind)[kind] if row["source"] == "rlplug"]
    lines = [
        [name.capitalize() for name in columns],
        ["---"] * len(columns),
        *([cell(r, c) for c in columns] for r in rows),
    ]
    table = "".join(f"| {' | '.join(line)} |\n" for line in lines)
    return re.sub(
        r"(?s)(?<=<!-- table -->\n).*(?=<!-- end -->)", table, PAGES[kind].read_text("utf-8")
    )


if __name__ == "__main__":
    for kind, page in PAGES.items():
        page.write_text(page_with_table(kind), "utf-8")
