"""A variant's Python files: its launch.py, its kernel.py, and the code that those share."""

import ast
import re
import runpy
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from reducelab.layout import PACKAGE

SHARED = re.compile(r"reducelab\.backends\.\w+\.libraries\.\w+")


@cache
def load_script(path: Path) -> dict[str, Any]:
    """The names that the file defines."""
    return runpy.run_path(str(path))


def script_files(path: Path) -> dict[str, str]:
    """Its text and that of each module that it imports from a backend's `libraries`, by name."""
    files, waiting = {}, [path]
    while waiting:
        file = waiting.pop()
        if file.name not in files:
            files[file.name] = text = file.read_text(encoding="utf-8-sig", errors="replace")
            waiting += _shared_modules(text)
    return files


def _shared_modules(text: str) -> Iterator[Path]:
    with suppress(SyntaxError):  # loading it says so
        for node in ast.walk(ast.parse(text)) if "libraries" in text else ():
            if isinstance(node, ast.Import | ast.ImportFrom):
                package = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                for name in filter(None, (SHARED.match(package + a.name) for a in node.names)):
                    file = PACKAGE.parent / f"{name[0].replace('.', '/')}.py"
                    yield from [file] if file.is_file() else []
