"""PoCL's own cache folder, which it trusts.

If it cannot make the folder it lists no device, and if a file there is cut short or cannot be
written it aborts the process. Both have to be seen to before the driver is loaded.
"""

import functools
import os
import struct
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from platformdirs import user_cache_path

from reducelab.backends import cache

ELF, BITCODE = b"\x7fELF", b"BC\xc0\xde"
STRING_TABLE = 23  # the block that LLVM writes after a module


@functools.cache
def prepare_cache() -> None:
    """Raises MachineError if PoCL would have nowhere to compile."""
    folder = Path(os.environ.get("POCL_CACHE_DIR") or user_cache_path("pocl") / "kcache")
    try:
        _prepare(folder)
    except OSError as error:
        try:
            _prepare(spare := cache.spare_folder() / "pocl")
        except OSError:
            raise cache.no_room(folder, error) from None
        os.environ["POCL_CACHE_DIR"] = str(spare)


def _prepare(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=folder) as trial:
        os.posix_fallocate(trial.fileno(), 0, cache.ROOM_BYTES)
    for shelf in folder.glob("[A-P][A-P]"):
        if not (shelf.is_dir() and os.access(shelf, os.W_OK)):
            raise PermissionError(f"{shelf} cannot be written")
        for path in [*shelf.glob("*/program.bc"), *shelf.glob("*/*/*/*.so")]:
            with suppress(FileNotFoundError), path.open("rb") as file:
                if not _whole(file):
                    path.unlink()


def _whole(file: BinaryIO) -> bool:
    """Whether a library or a bitcode file is as long as its own headers say."""
    size, head = os.fstat(file.fileno()).st_size, file.read(64)
    if head.startswith(ELF) and len(head) == 64:
        table, entry_bytes, entries = struct.unpack_from("<40xQ10xHH", head)
        return bool(table + entry_bytes * entries <= size)
    at, blocks = len(BITCODE), set()
    while head.startswith(BITCODE) and at + 8 <= size:
        opening, words = struct.unpack("<II", os.pread(file.fileno(), 8, at))
        blocks.add(opening >> 2 & 0x7F)
        at += 8 + 4 * words
    return at <= size and STRING_TABLE in blocks
