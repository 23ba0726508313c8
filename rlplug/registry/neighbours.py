"""The modules that lie beside a user's file, and that it imports."""

import ast
import importlib
import sys
from collections.abc import Callable, Container, Mapping
from importlib.machinery import PathFinder
from pathlib import Path

_added_folders: list[str] = []
_provided: dict[str, tuple[Path, bytes]] = {}
"""For each module name, the neighbour that it was last meant to be."""


def own_path() -> list[str]:
    """`sys.path` as it was before any user's file was loaded."""
    return [entry for entry in sys.path if entry not in _added_folders]


def package_root(path: Path, content: bytes, files: Container[Path] | None) -> Path:
    """The folder above the file's package, if it imports from that; else its own folder.

    `files` stand in for the disk, if they are given.
    """
    is_file = Path.is_file if files is None else files.__contains__
    names, packages = _imported_names(content), 0
    while packages < len(path.parents) - 1 and is_file(path.parents[packages] / "__init__.py"):
        packages += 1
    if dots := max((len(name) for name in names if name.startswith(".")), default=0):
        return path.parents[min(max(dots, packages), len(path.parents) - 1)]
    top = path.parents[max(packages - 1, 0)]
    return top.parent if top.name in names and not is_file(top / f"{top.name}.py") else path.parent


def imported_neighbours(path: Path, root: Path, read: Callable[[Path], bytes]) -> list[Path]:
    """Found in the text, so that an import inside a method counts too. A package counts whole."""
    found, waiting = {path}, [path]
    while waiting:
        for name in _imported_names(read(waiting.pop())):
            top = path.relative_to(root).parts[0] if name.startswith(".") else name
            for folder in dict.fromkeys([path.parent, root]):
                files = [folder / f"{top}.py", *(folder / top).rglob("*.py")]
                if (new := {f for f in files if f.is_file()} - found) and not _is_library(
                    top, folder
                ):
                    waiting += new
                    found |= new
    return sorted(found - {path})


def _is_library(name: str, folder: Path) -> bool:
    libraries = [entry for entry in own_path() if Path(entry).absolute() != folder]
    built_in = name == "rlplug" or name in sys.builtin_module_names
    return built_in or bool(PathFinder.find_spec(name, libraries))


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
    """Top-level names, and the dots of each relative import."""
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
    relative = {
        "." * node.level for node in nodes if isinstance(node, ast.ImportFrom) and node.level
    }
    return {name.partition(".")[0] for name in names} | relative
