"""Commands that turn runs into files: plot, render, record and export."""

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
@click.argument("runs", nargs=-1, required=True, type=click.Path(), metavar="RUN_OR_EXPERIMENT...")
@output("FILE.png|svg|pdf")
@click.option("--policy", is_flag=True, help="Draw what was learned, instead of the curves.")
@click.option("--sweep", is_flag=True, help="Draw the final scores against a sweep's options.")
@click.option(
    "--metric", multiple=True, metavar="NAME", help="Draw this recorded number, such as regret."
)
@options.env_settings
@options.sources
@reported(wording.written)
def plot(**arguments: Any) -> Any:
    """Draw learning curves against the optimum, the learned policy, or a sweep.

    Runs that differ only in their seeds are pooled.
    """
    from rlplug.report.plotting import plot

    return plot(**arguments)


@click.command()
@options.run
@output("FILE.gif")
@options.count("--steps", "The most steps to show. [default: 500]")
@options.count("--seed", "Which episode to play. [default: 0]")
@options.env_settings
@options.sources
@reported(wording.written)
def render(**arguments: Any) -> Any:
    """Animate an episode of a run's policy."""
    from rlplug.report.animation import render

    return render(**arguments)


@click.command()
@options.run
@output("FILE.csv|npz")
@options.count("--episodes", "How many to play. [default: 10]")
@options.count("--seed", "Which episodes to play. [default: 0]")
@options.env_settings
@options.sources
@reported(wording.written)
def record(**arguments: Any) -> Any:
    """Write trajectories: a row for each step, with the numbers in info."""
    from rlplug.runs.export.recording import record

    return record(**arguments)


@click.command()
@options.run
@output("FILE.onnx|zip|csv")
@options.sources
@reported(wording.written)
def export(**arguments: Any) -> Any:
    """Write the policy as ONNX, a deep agent as a zip for plain SB3, or a table as CSV."""
    from rlplug.runs.export.exporting import export

    return export(**arguments)
