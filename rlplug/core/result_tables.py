"""A result as HTML tables, for a notebook."""

from collections.abc import Iterator, Mapping, Sequence
from html import escape
from typing import Any

MOST_ROWS, MOST_LISTED = 60, 10
_OF_A_SWEEP = ("swept", "gap", "gap_se", "value", "value_se", "optimum", "shortfall")
_OF_AN_ENTRY = ("env", "agent", "swept", "metric", "iqm", "ci", "scores")
_HIDDEN = ("sweep", "comparisons", "columns", "map", "pace")


def as_html(result: Mapping[str, Any]) -> str:
    facts, tables, by_label = [], [], {}
    for name, value in result.items():
        if name in _HIDDEN or value is None or value is False or value in ([], {}, ()):
            continue
        if name == "gamma" and result.get("average"):
            continue
        if isinstance(value, list) and isinstance(value[0], Mapping):
            tables.append(_table_of_rows(name, [_picked(row) for row in value]))
        elif name in ("values", "policy") and isinstance(value, Mapping):
            by_label[name] = value
        elif name == "baselines":
            tables.append(_table_of_rows(name, [{"": n} | row for n, row in value.items()]))
        else:
            facts.append([name, _words(value, name.startswith("gap"))])
    if by_label:
        labels = list(next(iter(by_label.values())))
        rows = [
            [label, *(_words(part[label]) for part in by_label.values())]
            for label in labels[:MOST_ROWS]
        ]
        tables.append(_table("", ["state", *by_label], rows, len(labels)))
    # The classes keep a notebook from setting a label with $ in it as mathematics.
    whole = "".join([_table("", [], facts, len(facts)), *tables])
    return f'<div class="tex2jax_ignore mathjax_ignore">{whole}</div>'


def _picked(row: Mapping[str, Any]) -> dict[str, Any]:
    """An entry of a comparison, or a point of a sweep, holds far more than a row can show."""
    names = _OF_AN_ENTRY if "iqm" in row else _OF_A_SWEEP if "swept" in row else row
    row = (
        {**row, "env": row.get("base_env"), "agent": row.get("base_agent")}
        if "base_env" in row
        else row
    )
    return dict(_cells({name: row.get(name) for name in names}))


def _cells(row: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    for name, value in row.items():
        if name in ("swept", "settings"):
            yield from ((option, _words(part)) for option, part in (value or {}).items())
        else:
            gaps = name.startswith("gap") or (row.get("metric") == "gap" and "iqm" in row)
            yield name, _words(value, gaps)


def _table_of_rows(caption: str, rows: Sequence[Mapping[str, Any]]) -> str:
    names = list(dict.fromkeys(name for row in rows for name, cell in row.items() if cell != ""))
    cells = [[_words(row.get(name)) for name in names] for row in rows[:MOST_ROWS]]
    return _table(caption, names, cells, len(rows))


def _table(caption: str, head: Sequence[str], rows: Sequence[Sequence[str]], count: int) -> str:
    def line(tag: str, cells: Sequence[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(str(cell))}</{tag}>" for cell in cells) + "</tr>"

    body = "".join(line("td", row) for row in rows)
    more = f"<p>and {count - len(rows):,} more rows</p>" * (count > len(rows))
    title = f"<caption>{escape(caption)}</caption>" * bool(caption)
    header = f"<thead>{line('th', head)}</thead>" * bool(head)
    return f"<table>{title}{header}<tbody>{body}</tbody></table>{more}"


def _words(value: Any, percent: bool = False) -> str:
    if isinstance(value, float):
        return f"{value:.2%}" if percent else f"{value:.6g}"
    if isinstance(value, Mapping):
        return ", ".join(f"{name}={_words(part)}" for name, part in value.items())
    if isinstance(value, list | tuple):
        words = [_words(part, percent) for part in value[:MOST_LISTED]]
        return ", ".join(filter(None, words)) + ", …" * (len(value) > MOST_LISTED)
    return "" if value is None else str(value)
