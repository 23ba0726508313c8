"""Commands that turn runs into files: plot, render and export."""

from collections.abc import Callable
from typing import Any

import click

from rlplug.cli import options, wording
from rlplug.cli.reporting import reported


def output(metavar: str) -> Callable[[options.Command], options.Command]:
    return click.option(
        "-o",
        "--output",
        required=True,
        type=click.Path(),
        metavar=metavar,
        help="The file to write.",
    )


@click.command()
@click.argument("runs", nargs=-1, required=True, type=click.Path(), metavar="RUN...")
@output("FILE.png|svg|pdf")
@click.option("--policy", is_flag=True, help="Draw what was learned, instead of the curves.")
@options.sources
@reported(wording.written)
def plot(**arguments: Any) -> Any:
    """Draw learning curves against the optimum, or the learned policy."""
    from rlplug.report.plotting import plot

    return plot(**arguments)


@click.command()
@options.run
@output("FILE.gif")
@options.count("--steps", "The most steps to show. [default: 500]")
@options.count("--seed", "Which episode to play. [default: 0]")
@options.sources
@reported(wording.written)
def render(**arguments: Any) -> Any:
    """Animate an episode of a run's policy."""
    from rlplug.report.animation import render

    return render(**arguments)


@click.command()
@options.run
@output("FILE.zip|csv")
@options.sources
@reported(wording.written)
def export(**arguments: Any) -> Any:
    """Write a deep agent as a zip for plain SB3, or a tabular one as CSV."""
    from rlplug.runs.exporting import export

    return export(**arguments)
