"""Commands for authors and readers of plugins: new, check and study."""

from collections.abc import Mapping
from typing import Any

import click

from rlplug.cli import options
from rlplug.cli.progress import shared_progress
from rlplug.cli.reporting import reported
from rlplug.cli.wording import printable, table


def _created(result: Mapping[str, Any]) -> str:
    return "\n".join([f"wrote {result['path']}. Next:", *(f"  {step}" for step in result["next"])])


def _verdicts(result: Mapping[str, Any]) -> str:
    parts = []
    for target in dict.fromkeys(row["target"] for row in result["checks"]):
        rows = [row for row in result["checks"] if row["target"] == target]
        lines = [
            ({"fail": "FAIL"}.get(r["status"], r["status"]), r["name"], r["detail"] or "")
            for r in rows
        ]
        parts.append(f"{printable(target)} ({rows[0]['kind']})\n{table(lines, '  ')}")
    statuses = [row["status"] for row in result["checks"]]
    words = {"pass": "passed", "fail": "failed", "skip": "skipped", "note": "noted"}
    return "\n".join(
        [
            *parts,
            ", ".join(f"{statuses.count(s)} {word}" for s, word in words.items() if s in statuses),
        ]
    )


def _findings(result: Mapping[str, Any]) -> str:
    def words(value: Any) -> str:
        return f"{value:.6g}" if isinstance(value, float) else str(value)

    rows = [
        (
            "ok" if row["ok"] else "DISAGREES",
            row["name"],
            words(row["measured"]),
            row["wanted"],
            row["source"],
        )
        for row in result["checks"]
    ]
    rows += [("note", name, words(value), "", "") for name, value in result["notes"].items()]
    lines = table([("", "claim", "measured", "expected", "source"), *rows], "  ")
    return (
        f"{result['study']}: {result['summary']}\n{lines}\nwrote {result['figure']} and"
        f" {result['data']}"
    )


@click.command()
@click.argument("kind", type=click.Choice(["agent", "env"]))
@click.argument("name")
@click.option("--file", is_flag=True, help="Write one file for --plugin, instead of a package.")
@reported(_created)
def new(**arguments: Any) -> Any:
    """Write a new plugin that works as it is. Nothing is overwritten."""
    from rlplug.scaffold.creating import new

    return new(**arguments)


@click.command()
@click.argument(
    "target", metavar="NAME|FILE.py[:Class]", shell_complete=options.names("agents", "envs")
)
@click.option("--seed", default="0", metavar="N", help="Another seed samples other episodes.")
@options.settings
@options.env_settings
@options.sources
@reported(_verdicts, lambda result: not result["ok"])
def check(**arguments: Any) -> Any:
    """Look for the classic bugs in an agent or an environment."""
    from rlplug.testing.checking import check

    with shared_progress("check") as progress:
        return check(**arguments, progress=progress)


@click.command()
@click.argument("name", shell_complete=options.names("studies"))
@click.option(
    "--out", type=click.Path(), metavar="DIR", help="The folder. [default: a new one in runs/]"
)
@options.sources
@reported(_findings, lambda result: not result["ok"])
def study(**arguments: Any) -> Any:
    """Reproduce a known result, and write its figure and data."""
    from rlplug.experiments.studies import study

    return study(**arguments)
