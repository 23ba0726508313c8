"""The options that several commands share."""

from collections.abc import Callable
from typing import Any

import click

from rlplug.core.values import Typed
from rlplug.registry.discovery import discover

Command = Callable[..., Any]


def together(*decorators: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def apply(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def names(*kinds: str) -> Callable[[click.Context, click.Parameter, str], list[Any]]:
    """Shell completion of the registered names, and then of files."""

    def complete(context: click.Context, _: click.Parameter, start: str) -> list[Any]:
        import gymnasium
        from click.shell_completion import CompletionItem

        registry = discover(quiet=True)
        known = [name for kind in kinds for name in getattr(registry, kind)]
        known += list(gymnasium.registry) if "envs" in kinds and start else []
        found = [CompletionItem(name) for name in known if name.startswith(start)]
        return found or [CompletionItem(start, type="file")]

    return complete


def pairs(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> dict[str, Typed]:
    found = {}
    for text in texts:
        name, equals, value = text.partition("=")
        if not (name.strip() and equals):
            raise click.BadParameter(f"{text!r} is not of the form NAME=VALUE.")
        if (name := name.strip().replace("-", "_")) in found:
            raise click.BadParameter(f"{name} is given twice. Keep the one that you mean.")
        found[name] = Typed(value.strip())
    return found


def count(name: str, help: str, metavar: str = "N") -> Callable[[Command], Command]:
    return click.option(name, metavar=metavar, help=help)


agent = click.argument("agent", shell_complete=names("agents"))
env = click.argument("env", shell_complete=names("envs"))
run = click.argument("run", type=click.Path())
sources = together(
    click.option(
        "--plugin",
        "plugins",
        multiple=True,
        type=click.Path(),
        metavar="FILE.py",
        help="Load a plugin file or module.",
    ),
    click.option(
        "--registry",
        "registries",
        multiple=True,
        type=click.Path(),
        metavar="FILE.toml",
        help="Load a registry file.",
    ),
)
env_settings = click.option(
    "--env-set",
    "env_settings",
    multiple=True,
    callback=pairs,
    metavar="K=V",
    help="Set an option of the environment, or max_episode_steps.",
)
gamma = click.option(
    "--gamma", type=float, metavar="G", help="The discount. [default: the environment's, or 0.99]"
)
settings = click.option(
    "--set",
    "settings",
    multiple=True,
    callback=pairs,
    metavar="K=V",
    help="Set an option of the agent (see `rlplug info AGENT`).",
)
steps = count(
    "--steps", "Environment steps, such as 50k or 2M. [default: the agent's, for this problem]"
)
bins = count("--bins", "Cut each bounded continuous range into N, for tabular agents.")
episodes = count("--episodes", "Episodes of the final evaluation.")
workers = count(
    "--workers", "Processes that step the copies of the environment. No result depends on it."
)
no_optimum = click.option(
    "--no-optimum",
    is_flag=True,
    default=None,
    help="Do not look for an optimum that the environment does not offer.",
)
no_preset = click.option(
    "--no-preset",
    is_flag=True,
    default=None,
    help="Use no settings that were tuned for this environment.",
)
average = click.option(
    "--average",
    is_flag=True,
    default=None,
    help="Score the reward per step in the long run, on a problem that never ends.",
)
train_wrapper = click.option(
    "--train-wrapper",
    multiple=True,
    metavar="FILE.py:Class",
    help="A Gymnasium wrapper, such as reward shaping, that training sees and scoring does not.",
)
problem = together(gamma, average, env_settings)


def sweep(whose: str) -> Callable[[Command], Command]:
    return click.option(
        "--sweep",
        multiple=True,
        callback=pairs,
        metavar="K=A,B,C",
        help=f"Try each value of an option of {whose}. Two sweeps give a heat map.",
    )
