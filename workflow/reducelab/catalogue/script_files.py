"""The files that a variant's Python may read, as far as its text tells. Nothing is imported.

Like `headers`, this errs towards more files. Installed packages do not count.
"""

import ast
import hashlib
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path

from reducelab.catalogue.scripts import module_files
from reducelab.hashing import digest
from reducelab.layout import PACKAGE

SHARED = re.compile(r"reducelab\.(backends\.\w+\.libraries|catalogue\.exact)\.\w+")
# Code and settings. A file of another kind may be one that the kernel writes, such as a log.
READ = re.compile(r".+\.(c|cl|cpp|cu|cubin|cuh|fatbin|h|json|npy|ptx|so|toml|yaml)")


def script_files(path: Path) -> dict[str, str]:
    """The text of the Python in its folder or in SHARED, and one hash for the rest."""
    folder, shown, hidden = path.parent, dict[str, str](), list[str]()
    seen, waiting, roots = {path}, [path], list[str]()
    while waiting:
        file = waiting.pop()
        text = file.read_text("utf-8-sig", "replace") if file.suffix == ".py" else ""
        if file.suffix == ".py" and file.is_relative_to(folder):
            shown[str(file.relative_to(folder))] = text
        elif file.is_relative_to(PACKAGE):
            shown[file.name] = text
        else:
            with file.open("rb") as content:
                hidden.append(hashlib.file_digest(content, "sha1").hexdigest())
        modules, strings = _mentions(text)
        found = [each for each in _named(filter(READ.fullmatch, strings), file) if each.is_file()]
        if "sys.path" in text:
            roots += [str(each) for each in _named((".", *strings), file) if each.is_dir()]
        for module in modules:
            top = module.partition(".")[0]
            found += module_files(folder, top) or _elsewhere(top, roots)
            if shared := SHARED.match(module):
                found += PACKAGE.parent.glob(f"{shared[0].replace('.', '/')}.py")
        waiting += [each for each in dict.fromkeys(found) if each not in seen]
        seen.update(found)
    return shown | ({"other files": f"# Not shown: {digest(sorted(hidden))}\n"} if hidden else {})


@cache  # many variants share a module
def _mentions(text: str) -> tuple[list[str], list[str]]:
    """The modules that it imports, and its strings."""
    modules, strings = list[str](), list[str]()
    with suppress(SyntaxError, ValueError):  # loading it says so
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.Import | ast.ImportFrom):
                package = getattr(node, "module", None)
                modules += [f"{package}.{a.name}" if package else a.name for a in node.names]
            elif isinstance(node, ast.Constant) and isinstance(node.value, str):
                strings.append(node.value)
    return modules, strings


def _named(strings: Iterable[str], file: Path) -> Iterator[Path]:
    """What each string names: as it stands, or joined to a folder that `__file__` leads to."""
    for string in strings:
        for path in (Path(string), *(base / string.lstrip("/") for base in file.parents[:3])):
            if os.path.exists(path) and os.access(path, os.R_OK):  # noqa: PTH110 (takes any text)
                yield path.resolve()


def _elsewhere(name: str, roots: Sequence[str]) -> list[Path]:
    """A module of the user's own that Python's path leads to, as an editable install's does."""
    if name in sys.stdlib_module_names or name in (PACKAGE.name, "__main__"):
        return []
    spec = PathFinder.find_spec(name, [*roots, *sys.path]) or find_spec(name)
    places = spec and (spec.submodule_search_locations or filter(None, [spec.origin]))
    homes = [Path(place).parent for place in places or ()]
    return [
        file for home in homes if not _holds_installs(home) for file in module_files(home, name)
    ]


@cache
def _holds_installs(folder: Path) -> bool:
    return any(folder.glob("*.dist-info")) or folder.name.endswith("-packages")
