"""Loading a variant's Python: its launch.py, its kernel.py, and the modules beside them.

Each folder is loaded as a package of its own, so two variants can each have a `helper.py`.
"""

import builtins
import sys
from collections.abc import Sequence
from functools import cache, partial
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import module_from_spec
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from reducelab.hashing import digest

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
        beside = cache(partial(module_files, Path(package.__path__[0])))

        def own_first(
            name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
        ) -> ModuleType:
            if level == 0 and beside(name.partition(".")[0]):
                globals, level = vars(package), 1
            return builtins.__import__(name, globals, locals, fromlist, level)

        vars(module)["__builtins__"] = vars(builtins) | {"__import__": own_first}
        super().exec_module(module)


def module_files(folder: Path, name: str) -> list[Path]:
    """Of the module or package of that name in a folder. A package needs no __init__.py."""
    files = [*folder.glob(f"{name}.*"), *(folder / name).rglob("*")]
    return sorted(file for file in files if file.suffix in (".py", ".so") and file.is_file())
