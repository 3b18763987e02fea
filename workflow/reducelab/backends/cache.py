"""Compiled code on disk, named by a hash of all that went into it.

An entry ends with a checksum, which a loader of shared libraries ignores. One that fails it is made
again. There are no locks, so threads and forks are safe: two makers each move a whole file into
place. Where the user's cache folder cannot be written, a private temporary one stands in.
"""

import os
import stat
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import xxhash
from platformdirs import user_cache_path

from reducelab.errors import MachineError
from reducelab.files import replacing

CHECKSUM_BYTES = 8
ROOM_BYTES = 4 * 2**20  # more than one compilation writes


def entry(name: str, make: Callable[[], bytes]) -> Path:
    """A sound file that begins with what `make` returns. Raises MachineError."""
    return _fetch(name, make)[0]


def content(name: str, make: Callable[[], bytes]) -> bytes:
    """What `make` returns, or once returned. Raises MachineError."""
    return _fetch(name, make)[1]


def holds(name: str) -> bool:
    return any(os.path.exists(path) for path in _places(name))  # noqa: PTH110  # never raises


def check_room() -> None:
    """Raises MachineError if a compiler would have nowhere to write."""
    for folder in (entry("room", bytes).parent, Path(tempfile.gettempdir())):
        try:
            with tempfile.TemporaryFile(dir=folder) as trial:
                os.posix_fallocate(trial.fileno(), 0, ROOM_BYTES)
        except OSError as error:
            raise MachineError(f"Cannot write in {folder}: {error.strerror}.") from None


def spare_folder() -> Path:
    """Raises OSError, also if another user could have put code there."""
    folder = Path(tempfile.gettempdir(), f"reducelab-cache-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.getuid() or found.st_mode & 0o022:
        raise PermissionError(f"{folder} is not this user's alone")
    return folder


def no_room(path: Path, error: OSError) -> MachineError:
    return MachineError(
        f"Cannot write {path}, nor a temporary file in its place ({error}). Make room, or set "
        "XDG_CACHE_HOME or TMPDIR to a folder that can be written."
    )


def _places(name: str) -> Iterator[Path]:
    yield user_cache_path("reducelab") / name
    with suppress(OSError):
        yield spare_folder() / name


def _checksum(name: str, data: bytes) -> bytes:
    return xxhash.xxh3_64_digest(name.encode() + data)


def _fetch(name: str, make: Callable[[], bytes]) -> tuple[Path, bytes]:
    places = []
    for path in _places(name):
        places.append(path)
        with suppress(OSError):
            stored = path.read_bytes()
            data = stored[:-CHECKSUM_BYTES]
            if stored[-CHECKSUM_BYTES:] == _checksum(name, data):
                return path, data
    try:
        data = make()
    except OSError as error:
        raise MachineError(f"This machine failed while making {places[0]}: {error}") from error
    failures = []
    for path in places:
        try:
            with replacing(path) as draft:
                draft.write_bytes(data + _checksum(name, data))
            return path, data
        except OSError as error:
            failures.append(error)
    raise no_room(places[0], failures[0])
