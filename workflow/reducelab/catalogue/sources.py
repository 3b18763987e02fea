"""A kernel file with its own headers, as one text.

Drivers cache programs by their text, and some overlook included files. Pasting the headers in
makes the text tell the whole truth, for those caches and for ours.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from reducelab.layout import INCLUDE

_INCLUDE = re.compile(r'\s*#\s*include\s*(?:"([^"]+)"|<([^>]+)>)')
_COMPUTED = re.compile(r"^\s*#\s*include\s+\w", re.MULTILINE)
LINE = re.compile(r'\s*#\s*line\s+(\d+)(?:\s+"(.*)")?')
_ONCE = re.compile(r"\s*#\s*pragma\s+once\b")
_OUTSIDE = re.compile(r'(["<])(?:\.\.)?/[^"<>\n]*?([^"<>/\n]*[">])')


@dataclass(frozen=True)
class Source:
    text: str
    files: tuple[tuple[str, str], ...]  # name and text, the kernel's own file first
    folders: tuple[Path, ...] = ()  # for the compiler to search, where a macro names a header

    @property
    def name(self) -> str:
        return self.files[0][0]

    def relocate(self, log: str) -> str:
        """NVIDIA's OpenCL compiler ignores `#line`, and calls the whole text `<kernel>`."""
        places = dict(enumerate(origins(self.text.split("\n"), self.name), start=1))

        def place(match: re.Match[str]) -> str:
            file, line = places.get(int(match[1]), ("<kernel>", match[1]))
            return f"{file}:{line}:"

        return re.sub(r"<kernel>:(\d+):", place, log)


def bare_names(line: str) -> str:
    """A directive or a flag, with each quoted path that leads out of its folder cut to a name."""
    return _OUTSIDE.sub(r"\1\2", line)


def origins(lines: Sequence[str], file: str) -> Iterator[tuple[str, int]]:
    """The file and the line that each of these stands for, by the `#line` directives before it."""
    number = 1
    for line in lines:
        yield file, number
        number += 1
        if match := LINE.match(line):
            file, number = match[2] or file, int(match[1])


def read_source(path: Path, folders: Sequence[Path] = (INCLUDE,)) -> Source:
    """Paste in every `#include "..."` found beside its includer or in `folders`, and every
    `#include <...>` found in `folders`.

    `#line` directives keep the compiler's messages on the original files and lines.
    """
    files: dict[Path, str] = {}

    def paste(file: Path, open_files: tuple[Path, ...]) -> list[str]:
        text = files.setdefault(file, file.read_text(encoding="utf-8-sig", errors="replace"))
        lines, guard = [f'#line 1 "{file.name}"'], ""
        for number, line in enumerate(text.split("\n"), start=1):
            header = _find(line, file.parent, folders)
            if _ONCE.match(line):
                guard = f"RL_ONCE_{list(files).index(file)}"
                lines.append("")
            elif header is None:
                lines.append(line)
            elif header in open_files:
                lines.append("")
            else:
                lines += [
                    *paste(header, (*open_files, header)),
                    f'#line {number + 1} "{file.name}"',
                ]
        return [f"#ifndef {guard}", f"#define {guard}", *lines, "#endif"] if guard else lines

    path = path.resolve()
    text = "\n".join(paste(path, (path,))) + "\n"
    beside = [file.parent for file, content in files.items() if _COMPUTED.search(content)]
    searched = tuple(dict.fromkeys([*beside, *folders])) if beside else ()
    return Source(text, tuple((file.name, content) for file, content in files.items()), searched)


def _find(line: str, beside: Path, folders: Sequence[Path]) -> Path | None:
    if match := _INCLUDE.match(line):
        name, places = match[1] or match[2], (beside, *folders) if match[1] else folders
        return next((f.resolve() for d in places if (f := d / name).is_file()), None)
    return None
