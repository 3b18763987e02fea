"""The binary file formats. Each says what it holds from its header, and loads only when asked."""

import json
import math
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np

from reducelab.data.datafile import DataFile, choose
from reducelab.errors import UserError
from reducelab.numerics.dtypes import DTYPES, Array

SAFETENSORS_DTYPES = {
    "F16": "float16",
    "BF16": "bfloat16",
    "F32": "float32",
    "F64": "float64",
    "F8_E4M3": "float8_e4m3fn",
    "F8_E5M2": "float8_e5m2",
    "BOOL": "bool",
    **{f"I{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"U{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
}
CONTAINER_SIGNATURES = {b"\x93NUMPY": "a .npy file", b"PK\x03\x04": "a zip archive"}


@dataclass(frozen=True)
class Stored:
    """An array as its file holds it, in any dtype, shape and byte order."""

    dtype: np.dtype[Any]
    size: int
    load: Callable[[], Array]


def open_npy(file: DataFile) -> Stored:
    with Path(file.path).open("rb") as stream:
        dtype, shape = _npy_header(stream)
    size = math.prod(shape)
    array = np.load(file.path, mmap_mode="r" if size else None, allow_pickle=False)
    return Stored(dtype, size, lambda: array)


def open_npz(file: DataFile) -> Stored:
    with zipfile.ZipFile(file.path) as archive:
        keys = [name.removesuffix(".npy") for name in archive.namelist() if name.endswith(".npy")]
        key = choose("key", file.key, keys)
        with archive.open(f"{key}.npy") as stream:
            dtype, shape = _npy_header(stream)

    def load() -> Array:
        with np.load(file.path, allow_pickle=False) as arrays:
            return np.asarray(arrays[key])

    return Stored(dtype, math.prod(shape), load)


def open_safetensors(file: DataFile) -> Stored:
    from safetensors import safe_open

    # The library checks the whole layout, but would copy the tensor: only its place is needed.
    with safe_open(file.path, framework="numpy") as tensors:
        key = choose("key", file.key, tensors.keys())
    with Path(file.path).open("rb") as stream:
        header_size = int.from_bytes(stream.read(8), "little")
        entry = json.loads(stream.read(header_size))[key]
    if entry["dtype"] not in SAFETENSORS_DTYPES:
        raise UserError(f"its dtype {entry['dtype']} is not supported")
    dtype = np.dtype(SAFETENSORS_DTYPES[entry["dtype"]])
    offset = 8 + header_size + entry["data_offsets"][0]
    return _mapped(file, dtype, offset, math.prod(entry["shape"]))


def open_raw(file: DataFile) -> Stored:
    with Path(file.path).open("rb") as stream:
        start = stream.read(8)
    for signature, container in CONTAINER_SIGNATURES.items():
        if start.startswith(signature):
            raise UserError(f"it is {container}, not raw values; give it its usual suffix")
    if file.dtype is None:
        raise UserError(f"raw binary needs a dtype, one of {', '.join(DTYPES)}")
    dtype = DTYPES[file.dtype]
    size, extra = divmod(Path(file.path).stat().st_size, dtype.itemsize)
    if extra:
        raise UserError(
            f"its length is not a whole number of {file.dtype} values; "
            "it is truncated, or has another dtype"
        )
    return _mapped(file, dtype, 0, size)


def open_parquet(file: DataFile) -> Stored:
    import pyarrow as pa
    import pyarrow.parquet as pq

    with pq.ParquetFile(file.path) as table:
        schema, size = table.schema_arrow, table.metadata.num_rows
    name = choose("column", file.column, schema.names)
    kind = schema.field(name).type
    if not (pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind)):
        raise UserError(f"column {name!r} holds {kind}, not integers or floats")

    def load() -> Array:
        with pq.ParquetFile(file.path) as table:
            column = table.read([name]).column(name)
        if column.null_count:
            raise UserError(
                f"column {name!r} lacks {column.null_count:,} of its values; fill or remove them"
            )
        return np.asarray(column.to_numpy())

    return Stored(np.dtype(kind.to_pandas_dtype()), size, load)


def _npy_header(stream: IO[bytes]) -> tuple[np.dtype[Any], Sequence[int]]:
    npy = np.lib.format
    first_version = npy.read_magic(stream) == (1, 0)
    read = npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0
    shape, _, dtype = read(stream)
    if dtype.hasobject:
        raise UserError("it holds pickled Python objects, which are never loaded")
    return dtype, shape


def _mapped(file: DataFile, dtype: np.dtype[Any], offset: int, size: int) -> Stored:
    array = np.memmap(file.path, dtype, "r", offset, (size,)) if size else np.empty(0, dtype)
    return Stored(dtype, size, lambda: array)
