"""The file formats. A binary one says what it holds from its header, and loads only when asked."""

import json
import math
import re
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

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
    shape: tuple[int, ...]
    load: Callable[[], Array]

    @property
    def size(self) -> int:
        return math.prod(self.shape)


def open_npy(file: DataFile) -> Stored:
    return _held(np.lib.format.open_memmap(file.path, "r"))


def open_npz(file: DataFile) -> Stored:
    npy = np.lib.format
    with zipfile.ZipFile(file.path) as archive:
        keys = [name.removesuffix(".npy") for name in archive.namelist() if name.endswith(".npy")]
        key = choose("key", file.key, keys)
        with archive.open(f"{key}.npy") as stream:
            old = npy.read_magic(stream) == (1, 0)
            read_header = npy.read_array_header_1_0 if old else npy.read_array_header_2_0
            shape, _, dtype = read_header(stream)

    def load() -> Array:
        with np.load(file.path, allow_pickle=False) as arrays:
            return np.asarray(arrays[key])

    return Stored(dtype, shape, load)


def open_safetensors(file: DataFile) -> Stored:
    from safetensors import safe_open

    # The library checks the file, but it would copy the tensor, and it has no float8 for NumPy.
    with safe_open(file.path, framework="numpy") as tensors:
        key = choose("key", file.key, tensors.keys())
    with Path(file.path).open("rb") as stream:
        entry = json.loads(stream.read(int.from_bytes(stream.read(8), "little")))[key]
        offset = stream.tell() + entry["data_offsets"][0]
    if entry["dtype"] not in SAFETENSORS_DTYPES:
        raise UserError(f"its dtype {entry['dtype']} is not supported")
    return _mapped(file, SAFETENSORS_DTYPES[entry["dtype"]], offset, tuple(entry["shape"]))


def open_text(file: DataFile) -> Stored:
    from reducelab.data.delimited import read_columns

    return _held(read_columns(file))


def is_text(path: str) -> bool:
    """Whether a file starts with no control bytes, and with lines of ASCII or a spelt number."""
    with Path(path).open("rb") as stream:
        start = stream.read(1 << 16)
    if start.startswith((b"\xff\xfe", b"\xfe\xff", b"\xef\xbb\xbf")):  # A byte-order mark
        start = start.lstrip(b"\xff\xfe\xef\xbb\xbf").replace(b"\0", b"")
    lines = re.fullmatch(rb"[\s -~]*", start) and b"\n" in start and re.search(rb"\d", start)
    number = re.search(rb'\A[-+\d.,e\s]+\Z|[\s,;|"][-+]?\d[\d.]*(e[-+]\d+)?[\s,;|"]', start)
    return bool(lines or number) and not re.search(rb"[\0-\x08\x0e-\x19]", start)


def open_raw(file: DataFile) -> Stored:
    with Path(file.path).open("rb") as stream:
        start = stream.read(8)
    for signature, container in CONTAINER_SIGNATURES.items():
        if start.startswith(signature):
            raise UserError(f"it is {container}, not raw values; give it its usual suffix")
    if is_text(file.path):
        raise UserError(
            "it is text, not raw values; name it .txt or, if it is binary, save it as .npy"
        )
    if file.dtype is None:
        raise UserError(f"raw binary needs a dtype, one of {', '.join(DTYPES)}")
    size, extra = divmod(Path(file.path).stat().st_size, DTYPES[file.dtype].itemsize)
    if extra:
        raise UserError(
            f"its length is not a whole number of {file.dtype} values; "
            "it is truncated, or has another dtype"
        )
    return _mapped(file, file.dtype, 0, (size,))


def open_parquet(file: DataFile) -> Stored:
    from reducelab.data.parquet import open_table

    return Stored(*open_table(file))


def _mapped(file: DataFile, dtype: str, offset: int, shape: tuple[int, ...]) -> Stored:
    if 0 in shape:
        return _held(np.empty(shape, dtype))
    return _held(np.memmap(file.path, dtype, "r", offset, shape))


def _held(array: Array) -> Stored:
    return Stored(array.dtype, array.shape, lambda: array)
