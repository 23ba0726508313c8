"""Refuses, in words, what needs a library that this machine lacks."""

from importlib.util import find_spec

import rlplug


def require(subject: str, *libraries: str) -> None:
    if missing := [name.replace("_", "-") for name in libraries if not _is_installed(name)]:
        raise rlplug.InputError(
            f"{subject} cannot run without {', '.join(missing)}. rlplug leaves torch out where it"
            " has no wheel, as on Intel Macs; elsewhere, install rlplug again.\n"
            "The tabular agents (with --bins for continuous spaces), the planners, the baselines"
            " and the predictors with function=linear all work without it."
        )


def _is_installed(name: str) -> bool:
    try:
        return find_spec(name) is not None
    except ImportError:
        return False
