"""The modules that lie beside a user's file, and that it imports."""

import ast
import importlib
import sys
from collections.abc import Callable, Mapping
from importlib.machinery import PathFinder
from pathlib import Path

_added_folders: list[str] = []
_provided: dict[str, tuple[Path, bytes]] = {}
"""For each module name, the neighbour that it was last meant to be."""


def own_path() -> list[str]:
    """`sys.path` as it was before any user's file was loaded."""
    return [entry for entry in sys.path if entry not in _added_folders]


def imported_neighbours(path: Path, read: Callable[[Path], bytes]) -> list[Path]:
    """Found in the text, so that an import inside a method counts too. A package counts whole."""
    folder, found, waiting = path.parent, {path}, [path]
    libraries = [entry for entry in own_path() if Path(entry).absolute() != folder]
    while waiting:
        for name in _imported_names(read(waiting.pop())):
            files = [
                file
                for file in [folder / f"{name}.py", *(folder / name).rglob("*.py")]
                if file.is_file()
            ]
            if (
                files
                and name != "rlplug"
                and name not in sys.builtin_module_names
                and not PathFinder.find_spec(name, libraries)
            ):
                waiting += set(files) - found
                found.update(files)
    return sorted(found - {path})


def make_importable(folder: Path, search: list[Path], neighbours: Mapping[Path, bytes]) -> None:
    """Two folders may each have their `utils.py`. The file that is loaded next gets its own."""
    ours = [
        str(place) for place in search if str(place) in _added_folders or str(place) not in sys.path
    ]
    others = [entry for entry in _added_folders if entry not in ours]
    # Last on the path, so that they shadow no library.
    sys.path[:] = own_path() + ours + others
    _added_folders[:] = ours + others
    for path, content in neighbours.items():
        name = ".".join(path.relative_to(folder).with_suffix("").parts).removesuffix(".__init__")
        if name in _provided and _provided[name] != (path, content):
            top = name.partition(".")[0]
            for loaded in [module for module in sys.modules if module.partition(".")[0] == top]:
                del sys.modules[loaded]
        if name not in sys.modules:
            _provided[name] = (path, content)
    importlib.invalidate_caches()


def _imported_names(source: bytes) -> set[str]:
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError):
        return set()  # Executing it says what is wrong.
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [
        node.module
        for node in nodes
        if isinstance(node, ast.ImportFrom) and node.module and not node.level
    ]
    return {name.partition(".")[0] for name in names}
