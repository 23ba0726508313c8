"""`rlplug.new`."""

import keyword
import re
import shlex
import sys
from importlib.metadata import packages_distributions
from importlib.util import find_spec
from pathlib import Path

import gymnasium

from rlplug.core.result import Result
from rlplug.errors import InputError
from rlplug.registry.discovery import discover


def new(kind: str, name: str, *, file: bool = False, directory: str | Path = ".") -> Result:
    """Write an "agent" or an "env" as a package in the folder `name`, or as one file."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    _check_name(kind, name)
    stem = name.replace("-", "_").lower()
    title = "".join(word[0].upper() + word[1:] for word in re.split("[-_]", name))
    names = {
        "kind": kind,
        "name": name,
        "stem": stem,
        "package": f"rlplug_{stem}",
        "title": title + kind.title() * keyword.iskeyword(title),
        "file": file,
    }
    if not file and find_spec(f"rlplug_{stem}"):
        raise InputError(f"the package rlplug_{stem} exists already. Choose another name.")
    if file and (stem in sys.stdlib_module_names or stem in packages_distributions()):
        raise InputError(f"{stem}.py would hide the module {stem}. Choose another name.")
    top = Path(directory).expanduser() / (f"{stem}.py" if file else name)
    package = top / f"rlplug_{stem}"
    layout = (
        {top: f"{kind}.py"}
        if file
        else {
            top / "README.md": "README.md",
            top / "pyproject.toml": "pyproject.toml",
            package / "__init__.py": "hook.py",
            package / "registry.toml": "registry.toml",
            package / f"{kind}.py": f"{kind}.py",
            top / "tests" / f"test_{stem}.py": f"test_{kind}.py",
        }
    )
    if top.exists() or top.is_symlink():
        raise InputError(f"{top} exists already, and is left as it is. Choose another name.")
    templates = Environment(
        loader=PackageLoader("rlplug.scaffold"),
        undefined=StrictUndefined,
        keep_trailing_newline=True,
        trim_blocks=True,
    )
    try:
        for path, template in layout.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("x", encoding="utf-8") as out:
                out.write(templates.get_template(f"{template}.jinja").render(names))
    except OSError as error:
        raise InputError(f"cannot write {error.filename}: {error.strerror}.") from None
    place = shlex.quote(str(top) if file or top.is_absolute() else f"./{top}")
    train = (
        f"rlplug train {name} gridworld" if kind == "agent" else f"rlplug train q-learning {name}"
    )
    steps = (
        [f"rlplug check {place}", f"{train} --plugin {place}"]
        if file
        else [f"pip install -e {place}", f"rlplug check {name}", train]
    )
    return Result(path=str(top), files=[str(path) for path in layout], next=steps)


def _check_name(kind: str, name: str) -> None:
    if kind not in ("agent", "env"):
        raise InputError(f"a new plugin is an `agent` or an `env`, not {kind!r}.")
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*([-_][A-Za-z0-9]+)*", name) or len(name) > 60:
        raise InputError(
            f"{name!r} cannot name a plugin. Use letters, digits and hyphens, as in my-{kind}."
        )
    registry = discover(quiet=True)
    if name in (*registry.agents, *registry.envs, *gymnasium.registry, "rlplug"):
        raise InputError(f"the name {name} is taken. Choose another.")
