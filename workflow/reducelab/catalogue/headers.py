"""A digest of what a compiler reads for itself: headers that are not pasted, and files in flags.

The plan must not depend on a compiler, so this reads the text and errs towards more files: it
follows every branch of an #if, and takes a name from every folder that has it.
"""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import xxhash

from reducelab.catalogue.flags import Flags
from reducelab.catalogue.sources import Source
from reducelab.hashing import digest

SUFFIXES = (".h", ".hh", ".hpp", ".hxx", ".cuh", ".clh", ".inc", ".inl")
_INCLUDE = re.compile(r'#[ \t]*include(?:_next)?\b[ \t]*(?:"([^"\n]+)"|<([^>\n]+)>|(\S))')
_DEFINITION = re.compile(r"#[ \t]*define\b(.*)")
_NAME = re.compile(r'"([^"]+)"|<([^>]+)>|([\w./-]*[./][\w./-]*)')


def headers_digest(source: Source, flags: Flags) -> str | None:
    """None if there are no such headers. Those of the system and the toolkit do not count."""
    search = _Search(replace(flags, folders=(*source.folders, *flags.folders)))
    # A compiler looks in the working folder, for text with no file.
    search.read(flags.prelude + source.text, Path.cwd())
    words = [word for flag in flags.plain for word in flag.split()]
    libraries = [f"lib{w[2:]}{end}" for w in words if w.startswith("-l") for end in (".a", ".so")]
    linked = [Path(word[2:]) for word in words if word.startswith("-L")]
    for name in (*words, *libraries):
        search.find(name, Path.cwd(), *linked)
    while search.unread:
        file = search.unread.pop()
        content = file.read_bytes()
        search.hashes.append((file.name, xxhash.xxh3_64_hexdigest(content)))
        search.read(content.decode(errors="replace"), file.parent)
    return digest(search.hashes) if search.hashes else None


class _Search:
    def __init__(self, flags: Flags) -> None:
        self.folders = flags.folders
        self.unread: list[Path] = []
        self.hashes: list[tuple[str, str]] = []
        self._tried: set[tuple[Path, str]] = set()
        self._found: set[Path] = set()
        self._macros = list(flags.plain)  # whose text has not yet been searched for names
        self._computed_in: dict[Path, None] = {}  # folders of the files with `#include MACRO`

    def read(self, text: str, beside: Path) -> None:
        text = re.sub(r"\\\r?\n", "", text)
        self._macros += _DEFINITION.findall(text)
        for quoted, bracketed, computed in _INCLUDE.findall(text):
            if computed:
                self._compute_in(beside)
            else:
                self.find(quoted or bracketed, *([beside] if quoted else []))
        if self._computed_in:
            while self._macros:
                for name in map("".join, _NAME.findall(self._macros.pop())):
                    self.find(name, *self._computed_in)

    def _compute_in(self, beside: Path) -> None:
        """A computed name is in some macro, or is pasted together: then any header may be meant."""
        if beside not in self._computed_in:
            self._computed_in[beside] = None
            for folder in self.folders:
                for name in _headers_in(folder):
                    self.find(name)

    def find(self, name: str, *first: Path) -> None:
        for folder in (*first, *self.folders):
            if (folder, name) not in self._tried:
                self._tried.add((folder, name))
                file = folder / name
                # Unlike Path's, this test takes any text, however long.
                readable = os.path.isfile(file) and os.access(file, os.R_OK)  # noqa: PTH113
                if readable and (real := file.resolve()) not in self._found:
                    self._found.add(real)
                    self.unread.append(file)


def _headers_in(folder: Path) -> Iterator[str]:
    files = (*folder.glob("*"), *folder.glob("*/*"))
    return (str(f.relative_to(folder)) for f in sorted(files) if f.suffix in SUFFIXES)
