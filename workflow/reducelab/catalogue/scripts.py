"""A variant's Python files: its launch.py, its kernel.py, and the code that those import.

Each folder is loaded as a package of its own, so two variants can each have a `helper.py`.
"""

import ast
import builtins
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import module_from_spec
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from reducelab.hashing import digest
from reducelab.layout import PACKAGE

SHARED = re.compile(r"reducelab\.(backends\.\w+\.libraries|catalogue\.exact)\.\w+")
PREFIX = "reducelab_variant_"


@cache
def load_script(path: Path) -> dict[str, Any]:
    """The names that the file defines."""
    package = ModuleSpec(PREFIX + digest(str(path.parent)), None, is_package=True)
    package.submodule_search_locations = [str(path.parent)]
    sys.modules.setdefault(package.name, module_from_spec(package))
    if _Loader not in sys.meta_path:
        sys.meta_path.insert(0, _Loader)
    return vars(import_module(f"{package.name}.{path.stem}"))


class _Loader(SourceFileLoader):
    """Of the modules in a variant's folder, for which `import helper` means the one beside them."""

    @classmethod
    def find_spec(
        cls, name: str, path: Sequence[str] | None, target: ModuleType | None = None, /
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name.startswith(PREFIX) else None
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = cls(name, spec.loader.path)
        return spec

    def get_code(self, fullname: str) -> CodeType:
        """Never from a .pyc, which can miss an edit that the source hash sees."""
        return self.source_to_code(self.get_data(self.path), self.path)

    def exec_module(self, module: ModuleType) -> None:
        package = sys.modules[self.name.partition(".")[0]]
        beside = _beside(Path(package.__path__[0]))

        def own_first(
            name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
        ) -> ModuleType:
            if level == 0 and name.partition(".")[0] in beside:
                globals, level = vars(package), 1
            return builtins.__import__(name, globals, locals, fromlist, level)

        vars(module)["__builtins__"] = vars(builtins) | {"__import__": own_first}
        super().exec_module(module)


def _beside(folder: Path) -> dict[str, list[Path]]:
    """The files of each module and package in a folder."""

    def code(files: Iterator[Path]) -> list[Path]:
        return sorted(file for file in files if file.suffix in (".py", ".so") and file.is_file())

    modules = {file.name.partition(".")[0]: [file] for file in code(folder.iterdir())}
    packages = (file.parent for file in folder.glob("*/__init__.py"))
    return modules | {package.name: code(package.rglob("*")) for package in packages}


def script_files(path: Path) -> dict[str, str]:
    """Its text, and that of what it imports from beside it or from the packages in SHARED."""
    folder, beside = path.parent, _beside(path.parent)
    files, waiting = {}, [path]
    while waiting:
        file = waiting.pop()
        name = str(file.relative_to(folder)) if file.is_relative_to(folder) else file.name
        if name in files:
            continue
        if file.suffix == ".so":
            files[name] = f"# A compiled module: {digest(file.read_bytes().hex())}\n"
            continue
        files[name] = text = file.read_text(encoding="utf-8-sig", errors="replace")
        for module in _imports(text):
            waiting += beside.get(module.partition(".")[0], [])
            if shared := SHARED.match(module):
                waiting += PACKAGE.parent.glob(f"{shared[0].replace('.', '/')}.py")
    return files


@cache  # many variants share a module
def _imports(text: str) -> list[str]:
    names: list[str] = []
    with suppress(SyntaxError, ValueError):  # loading it says so
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.Import | ast.ImportFrom):
                package = getattr(node, "module", None)
                names += [f"{package}.{a.name}" if package else a.name for a in node.names]
    return names
