"""The one reader of users' files. Every failure is a UserError that starts with the path."""

import math
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from reducelab.data import formats
from reducelab.data.conversion import convert, target_dtype
from reducelab.data.datafile import MAX_N, DataFile
from reducelab.data.formats import Stored
from reducelab.errors import UserError
from reducelab.numerics.dtypes import DTYPES, Array

SMALL = 1 << 22  # Up to this length, describing an array also checks its values.

# By suffix: how to open the format, and the option that picks one array from it.
FORMATS: dict[str, tuple[Callable[[DataFile], Stored], str | None]] = {
    ".npy": (formats.open_npy, None),
    ".npz": (formats.open_npz, "key"),
    ".safetensors": (formats.open_safetensors, "key"),
    **dict.fromkeys((".parquet", ".pq"), (formats.open_parquet, "column")),
    **dict.fromkeys((".csv", ".tsv", ".txt"), (formats.open_text, "column")),
    **dict.fromkeys((".bin", ".raw", ".dat", ""), (formats.open_raw, None)),
    **dict.fromkeys((".f16", ".bf16", ".f32", ".f64", ".i32", ".i64"), (formats.open_raw, None)),
}


def read_array(file: DataFile) -> Array:
    """The file's values: flat in C order, in native byte order, read-only, mapped if possible."""
    with _blaming(file):
        return _open(file).load()


def describe(file: DataFile) -> tuple[str, int]:
    """The dtype and length that read_array will give. Of a large binary file, reads the header."""
    with _blaming(file):
        stored = _open(file)
        if stored.size <= SMALL:
            stored.load()
    return stored.dtype.name, stored.size


def shape_of(file: DataFile) -> tuple[int, ...]:
    """The shape that the array was saved with."""
    with _blaming(file):
        return _open(file).shape


def stored_dtype(file: DataFile) -> np.dtype[Any]:
    """What the array was saved as, which need not be one of the six dtypes."""
    with _blaming(file):
        return _format(file)[0](file).dtype


def is_table(file: DataFile) -> bool:
    """Whether the values are columns of text or Parquet, and not an array that was saved whole."""
    with _blaming(file):
        return _format(file)[1] == "column"


def _format(file: DataFile) -> tuple[Callable[[DataFile], Stored], str | None]:
    suffix = Path(file.path).suffix.lower()
    if suffix not in FORMATS:
        known = ", ".join(filter(None, FORMATS))
        raise UserError(f"{suffix} files cannot be read; the formats are {known}")
    text = suffix in (".dat", "") and file.dtype is None and formats.is_text(file.path)
    return FORMATS[".txt" if text else suffix]


def _open(file: DataFile) -> Stored:
    status = Path(file.path).stat()
    if not Path(file.path).is_file():
        raise UserError("it is not a regular file")
    version = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return _open_version(replace(file, y=None, index=None), version)


@lru_cache(maxsize=3)  # A sweep's plan asks about the same x, y and index many times.
def _open_version(file: DataFile, version: tuple[int, ...]) -> Stored:
    open_format, option = _format(file)
    if file.column and file.columns:
        raise UserError("give a column or columns, and not both")
    # An array's columns have no names, but they have numbers.
    numbered = re.fullmatch(r"#([1-9]\d*)", file.column or "") if option != "column" else None
    column = None if numbered else file.column or file.columns
    for name, value in (("key", file.key), ("column", column)):
        if value is not None and name != option:
            raise UserError(
                f"this format has no {name}s" + (f"; give a {option}" if option else "")
            )
    if file.dtype is not None and file.dtype not in DTYPES:
        raise UserError(f"unknown dtype {file.dtype!r}; choose from {', '.join(DTYPES)}")

    stored = _reshaped(open_format(file), file.shape)
    if file.row is not None:
        stored = _slice(stored, 0, file.row, f"row {file.row}")
    if numbered:
        stored = _slice(stored, 1, int(numbered[1]) - 1, f"column {file.column}")
    if stored.size > MAX_N:
        raise UserError(f"it holds {stored.size:,} values, and the limit is {MAX_N:,}")
    dtype = target_dtype(stored.dtype, file.dtype)

    def load() -> Array:
        array = convert(np.asarray(stored.load()).reshape(-1), dtype)
        array.flags.writeable = False
        return array

    return Stored(DTYPES[dtype], stored.shape, cache(load) if stored.size <= SMALL else load)


def _reshaped(stored: Stored, wanted: tuple[int, ...] | None) -> Stored:
    shape = list(stored.shape if wanted is None else wanted)
    if shape.count(-1) == 1 and (known := -math.prod(shape)):
        shape[shape.index(-1)] = stored.size // known
    if math.prod(shape) != stored.size or min(shape, default=0) < 0:
        raise UserError(f"its {stored.size:,} values do not make the shape {wanted}")
    return replace(stored, shape=tuple(shape))


def _slice(stored: Stored, axis: int, at: int, name: str) -> Stored:
    shape = stored.shape
    if len(shape) < 2 or not -shape[axis] <= at < shape[axis]:
        raise UserError(f"its shape is {shape}, so it has no {name}")
    rest = (*shape[:axis], *shape[axis + 1 :])
    return Stored(stored.dtype, rest, lambda: stored.load().reshape(shape).take(at, axis))


@contextmanager
def _blaming(file: DataFile) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise UserError(f"{file.path}: {error}") from None
    except FileNotFoundError:
        raise UserError(f"{file.path}: no such file") from None
    except PermissionError:
        raise UserError(f"{file.path}: permission denied") from None
    except MemoryError:
        raise UserError(f"{file.path}: too large for memory; .npy is read in pieces") from None
    except Exception as error:  # Each format's library has its own errors, with no common base.
        raise UserError(
            f"{file.path}: it is damaged, truncated or not what its suffix says ({error})"
        ) from error
