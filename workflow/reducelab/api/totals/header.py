"""The header for users' own kernels: the kernels' sources, once for each dtype, under a prefix."""

import re
from contextlib import suppress
from pathlib import Path
from string import Template

from platformdirs import user_cache_path

from reducelab.api.totals.cells import CELLS
from reducelab.backends.cache import spare_folder
from reducelab.errors import CannotWrite
from reducelab.files import write_text
from reducelab.hashing import digest
from reducelab.layout import INCLUDE

PARTS = ("terms", "totals", "rounding", "threads", "atomic", "block")  # each after those it needs
LEFT_OUT = re.compile(r'[ \t]*//.*|#include ".*')
# The name of a macro, of a function that is not for C alone, or of a type.
DEFINED = re.compile(
    r"^(?:#define (\w+)|(?:EXACT_FUNCTION|__device__) [^(]*\b(?!min\(|max\()(\w+)\("
    r"|(?:typedef .*|\}) (\w+);)",
    re.MULTILINE,
)


def header_text() -> str:
    files = ["choices.h", *(f"exact_{part}.h" for part in PARTS)]
    text = LEFT_OUT.sub("", "".join((INCLUDE / file).read_text("utf-8") for file in files))
    text = re.sub(r"\n{2,}", "\n", text)
    ours = {"BLOCK", *map("".join, DEFINED.findall(text))}  # BLOCK is a launch's to define

    def copy_for(dtype: str) -> str:
        chosen = f"#define RL_VALUE RL_{dtype.upper()}\n{text}"
        return re.sub(r"\w+", lambda m: f"rl_{dtype}_{m[0]}" if m[0] in ours else m[0], chosen)

    template = Template((INCLUDE / "reducelab.h.in").read_text("utf-8"))
    return template.substitute(CELLS, sources="\n".join(map(copy_for, CELLS)))


def get_include() -> str:
    """The folder of `reducelab.h`, which has exact sums for your own CUDA or OpenCL kernel.

    >>> from pathlib import Path
    >>> import reducelab
    >>> Path(reducelab.get_include(), "reducelab.h").is_file()
    True
    """
    text = header_text()

    def under(cache: Path) -> str:
        # Compilers' caches go by their flags, so another text must have another folder.
        header = cache / f"include-{digest(text)}" / "reducelab.h"
        with suppress(OSError):
            if header.read_bytes() == text.encode():
                return str(header.parent)
        write_text(header, text)
        return str(header.parent)

    try:
        return under(user_cache_path("reducelab"))
    except CannotWrite:
        return under(spare_folder())
