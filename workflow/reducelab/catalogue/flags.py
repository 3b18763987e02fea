"""A manifest's compiler flags, with those that name a header or a folder of them set apart.

Each compiler spells these differently, and a path must not reach the tables.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

FOLDER_OPTIONS = ("-iquote", "-I", "--include-path", "-isystem", "--system-include", "-idirafter")
FILE_OPTIONS = ("-include", "--pre-include")
_OPTION = "|".join((*FOLDER_OPTIONS, *FILE_OPTIONS))
# A path runs to its closing quote, or else to the next option.
_PATH = re.compile(
    rf"""(?:^|\s+)({_OPTION})[=\s]*("[^"]*"|'[^']*'|.*?(?=\s+-\S|\s*$))""", re.DOTALL
)


@dataclass(frozen=True)
class Flags:
    plain: tuple[str, ...]
    folders: tuple[Path, ...]  # to search for headers, in order
    prelude: str  # an #include for each header that a flag forces in


def parse_flags(flags: Sequence[str]) -> Flags:
    """An option and its path may be one item or two, and the path may be quoted or not."""
    plain, paths = [], []
    items = iter(flags)
    for item in items:
        if item in (*FOLDER_OPTIONS, *FILE_OPTIONS):
            paths.append((item, next(items, "")))
            continue
        paths += _PATH.findall(item)
        if rest := _PATH.sub("", item).strip():
            plain.append(rest)
    named = [(option, Path(path.strip("\"'")).expanduser()) for option, path in paths]
    # The system's folders come last, wherever their flags stand.
    searched = sorted(named, key=lambda each: each[0] in FOLDER_OPTIONS[3:])
    forced = [path for option, path in named if option in FILE_OPTIONS]
    return Flags(
        tuple(plain),
        tuple(path.absolute() for option, path in searched if option in FOLDER_OPTIONS),
        "".join(f'#include "{path.absolute() if path.is_file() else path}"\n' for path in forced),
    )
