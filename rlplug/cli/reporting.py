"""What every command does with its result and its errors."""

import functools
import json
import logging
import os
import sys
import sysconfig
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

import click

from rlplug.cli.options import Command
from rlplug.cli.progress import search_progress
from rlplug.errors import InputError, Interrupted, RunError, describe, log
from rlplug.scoring.optimum.displays import displays
from rlplug.secrecy import scrubbed


def reported(
    show: Callable[[Any], str], failed: Callable[[Any], bool] = lambda _: False
) -> Callable[[Command], Command]:
    """Give a command `--json` and `--debug`. It returns its result, and `show` words it."""

    def decorate(function: Command) -> Command:
        @functools.wraps(function)
        def command(as_json: bool, debug: bool, **arguments: Any) -> None:
            with _explained(debug):
                with _stdout_to_stderr():
                    result = function(**arguments)
                click.echo(json.dumps(result, allow_nan=False) if as_json else show(result))
            sys.exit(1 if failed(result) else 0)

        json_flag = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
        return json_flag(click.option("--debug", is_flag=True, help="Show tracebacks.")(command))

    return decorate


@contextmanager
def _stdout_to_stderr() -> Iterator[None]:
    """What users' code and C libraries print must not end up inside the result."""
    sys.stdout.flush()
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(kept, 1)
        os.close(kept)


class _Warnings(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self._said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (message := record.getMessage()) not in self._said:
            self._said.add(message)
            _say("warning", message)


@contextmanager
def _explained(debug: bool) -> Iterator[None]:
    log.addHandler(handler := _Warnings())
    displays.append(search_progress)
    try:
        yield
    except KeyboardInterrupt as stop:
        click.echo(str(stop) or "interrupted.", err=True)
        sys.exit(128 + (stop.signal if isinstance(stop, Interrupted) else 2))
    except BrokenPipeError:
        raise
    except Exception as error:
        known = isinstance(error, InputError | RunError)
        if debug:
            _print(traceback.format_exception(error))
        else:
            _show_users_frames((error.__cause__ if known else None) or error)
        hint = "" if known or debug else ".\nRun it again with --debug to see where."
        _say("error", str(error) if known else describe(error) + hint)
        sys.exit(2 if isinstance(error, InputError) else 1)
    finally:
        log.removeHandler(handler)
        displays.pop()


def _say(kind: str, message: str) -> None:
    click.echo(f"{kind}: " + message.replace("\n", "\n" + " " * (len(kind) + 2)), file=sys.stderr)


def _show_users_frames(error: BaseException) -> None:
    """Print the traceback from where it enters the user's own code, if it does."""
    if isinstance(error, InputError):
        return
    libraries = [Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib")]
    libraries += [Path(__file__).parents[1], Path(__file__).parents[2] / "plugins"]
    step = error.__traceback__
    while step:
        path = Path(step.tb_frame.f_code.co_filename)
        installed = "site-packages" in path.parts or any(map(path.is_relative_to, libraries))
        if path.is_absolute() and not installed:
            _print(traceback.format_exception(type(error), error, step, chain=False))
            return
        step = step.tb_next
    if isinstance(error, SyntaxError):
        _print(traceback.format_exception_only(error))


def _print(lines: list[str]) -> None:
    click.echo(scrubbed("".join(lines)), err=True, nl=False)
