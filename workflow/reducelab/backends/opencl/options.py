"""Getting spaces past an OpenCL driver, which takes its options as one string.

PoCL cuts that string at every space, even between quotes.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from reducelab.backends import cache
from reducelab.errors import MachineError
from reducelab.hashing import digest

# One macro, and no further option after it.
_SPACED_MACRO = re.compile(r"-D\s*([^\s=]+)=((?!.*\s-(?:D|cl-|[wW])).*\s.*)")


def without_spaces(flags: Sequence[str], folders: Sequence[Path]) -> tuple[list[str], str]:
    """The options, and lines to put before the source that stand in for some of them."""
    options, lines = [], ""
    for flag in flags:
        if macro := _SPACED_MACRO.fullmatch(flag):
            lines += f"#define {macro[1]} {macro[2]}\n"
        else:
            options.append(flag)
    return [*options, *(f"-I{_plain_name(folder)}" for folder in folders)], lines


def _plain_name(folder: Path) -> Path:
    if not re.search(r"[\s\"'\\]", str(folder)):
        return folder
    try:
        link = cache.spare_folder() / f"include-{digest(str(folder))}"
        with suppress(FileExistsError):
            link.symlink_to(folder)
    except OSError as error:
        raise MachineError(f"Cannot link to {folder} from a temporary folder: {error}") from None
    return link
