"""Commands on one run: train, resume and eval."""

from contextlib import nullcontext
from typing import Any

import click

from rlplug.cli import options, wording
from rlplug.cli.progress import run_progress, shared_progress
from rlplug.cli.reporting import reported


@click.command()
@options.agent
@options.env
@options.steps
@options.count("--seed", "Fixes everything random. [default: 0]")
@options.problem
@options.settings
@click.option(
    "--config", type=click.Path(), metavar="FILE.toml", help="Read the agent's options, and steps."
)
@options.bins
@options.train_wrapper
@click.option(
    "--from", "from_run", type=click.Path(), metavar="RUN", help="Begin with what that run learned."
)
@click.option(
    "--watch",
    type=click.Path(),
    metavar="FILE.gif",
    help="Film the values and policy as they change.",
)
@options.count("--every", "Steps between the film's frames. [default: few at first, then more]")
@options.no_optimum
@options.no_preset
@options.episodes
@options.count("--eval-every", "Steps between points of the curve; 0 for none.")
@click.option(
    "--save-every", type=float, metavar="SECONDS", help="Time between checkpoints. [default: 5]"
)
@click.option(
    "--out",
    type=click.Path(),
    metavar="RUN",
    help="The run's folder. [default: a new one in runs/]",
)
@options.workers
@options.sources
@reported(wording.run_summary)
def train(**arguments: Any) -> Any:
    """Train AGENT on ENV, and say how far it ends from the optimum.

    AGENT is a name from `rlplug list`, FILE.py:Class, or a hand-written FILE.py:function. ENV is a
    name, any Gymnasium id, FILE.py:Class, or a transition table FILE.csv.
    """
    from rlplug.experiments.single import train

    with run_progress():
        return train(**{name: value for name, value in arguments.items() if value is not None})


@click.command()
@options.run
@options.count("--steps", "A larger total than was planned.", "TOTAL")
@options.workers
@options.sources
@reported(wording.run_summary)
def resume(**arguments: Any) -> Any:
    """Go on with an interrupted run, exactly as if it had not stopped."""
    from rlplug.runs.training.starting import resume

    with run_progress():
        return resume(**arguments)


@click.command("eval")
@options.run
@options.episodes
@options.count("--seed", "Play other episodes than training's final evaluation did.")
@options.env_settings
@options.no_optimum
@options.sweep("the environment")
@click.option(
    "--out",
    type=click.Path(),
    metavar="DIR",
    help="The folder of a sweep. [default: a new one in runs/]",
)
@options.workers
@options.sources
@reported(wording.evaluation)
def eval_command(**arguments: Any) -> Any:
    """Score the policy of a saved run. With --env-set or --sweep, under other physics."""
    from rlplug.experiments import robustness

    with shared_progress("eval") if arguments["sweep"] else nullcontext() as progress:
        return robustness.eval(**arguments, progress=progress)
