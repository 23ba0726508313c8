"""The modules that lie beside a user's file, and that it imports."""

import ast
import importlib
import re
import sys
from collections.abc import Callable, Container, Iterator, Mapping
from importlib.machinery import PathFinder
from pathlib import Path

_ENTRY_POINT = re.compile(r"(\w+(?:\.\w+)*):\w+")
"""As `gymnasium.register` takes it."""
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
    # A folder between two of a package need not have the file.
    while packages < len(path.parents) - 1 and any(
        is_file(folder / "__init__.py")
        for folder in path.parents[packages : packages + 1 + bool(packages)]
    ):
        packages += 1
    if dots := max((len(name) for name in names if name.startswith(".")), default=0):
        return path.parents[min(max(dots, packages), len(path.parents) - 1)]
    top = path.parents[max(packages - 1, 0)]
    return top.parent if top.name in names and not is_file(top / f"{top.name}.py") else path.parent


def imported_neighbours(path: Path, root: Path, read: Callable[[Path], bytes]) -> list[Path]:
    """Found in the text, so that an import inside a method counts too."""
    found, waiting = {path}, [path]
    while waiting:
        file = waiting.pop()
        for level, words in _imports(content := read(file)):
            homes = file.parents[level - 1 : level] if level else dict.fromkeys([path.parent, root])
            for home in homes:
                if level and not home.is_relative_to(root):
                    continue
                parts = (*home.relative_to(root).parts, *words) if level else words
                top = root if level else home
                places = [top.joinpath(*parts[:n]) for n in range(1, len(parts) + 1)]
                files = [p.with_name(f"{p.name}.py") for p in places] + [
                    p / "__init__.py" for p in places
                ]
                new = {one for one in files if one.is_file()} - found
                if new and not _is_library(parts[0], top):
                    waiting += new
                    found |= new
        # A name that is computed may be that of any module of the package.
        if re.search(rb"\b(import_module|__import__)\(", content) and file.parent != root:
            waiting += (new := set(file.parent.rglob("*.py")) - found)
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
    return {"." * level or words[0] for level, words in _imports(source)}


def _imports(source: bytes) -> Iterator[tuple[int, tuple[str, ...]]]:
    """The leading dots and the words of each name that may be a module."""
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError):
        return  # Executing it says what is wrong.
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from ((0, tuple(alias.name.split("."))) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = node.module.split(".") if node.module else []
            yield from ((node.level, (*module, alias.name)) for alias in node.names)
        elif isinstance(node, ast.Constant) and (named := _ENTRY_POINT.fullmatch(str(node.value))):
            yield 0, tuple(named[1].split("."))
