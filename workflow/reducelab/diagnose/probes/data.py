"""The user's data, and the probes that add up exactly in any order."""

from functools import lru_cache

import numpy as np

from reducelab.data.datafile import DataFile
from reducelab.data.readers import describe
from reducelab.diagnose import options as defaults
from reducelab.diagnose.execute.observation import Contents
from reducelab.diagnose.options import Options
from reducelab.diagnose.plan import dtype_of, held_as
from reducelab.errors import UserError
from reducelab.numerics.dtypes import Array
from reducelab.ops.files import file_input
from reducelab.ops.inputs import Input

_arrays = lru_cache(maxsize=2)(Input.arrays)


def dataset(options: Options, dtype: str) -> str | DataFile:
    narrow = dtype_of(dtype).itemsize == 1
    return options.data or (defaults.BYTE_DATA if narrow else defaults.DEFAULT_DATA)


def values(options: Options, dtypes: dict[str, str], n: int) -> Contents:
    """x, and y if there are two inputs."""
    op, found = "dot" if len(dtypes) > 1 else "sum", {}
    for role, (name, dtype) in zip("xy", dtypes.items(), strict=False):
        source, held = dataset(options, dtype), held_as(dtype)
        if isinstance(source, str):
            data = Input(op, source, held, n, seed=options.seed)
        elif (stored := describe(source)[0]) != held:
            raise UserError(
                f"{source.label} holds {stored}, and the kernel takes {dtype}. "
                f"To convert the data, give --dtype {held}."
            )
        else:
            data = file_input(op, source)
        array = _fitted(_arrays(data)[role], n)
        found[name] = array.astype(dtype_of(dtype), copy=False)
        if dtype != held and not np.array_equal(found[name], array):
            raise UserError(
                f"{name} is {dtype}, which cannot hold all of the data. "
                "Give other data with --data, such as sawtooth:100."
            )
    return found


def keys(options: Options, dtype: str, n: int, bins: int, skew: str) -> Array:
    if "float" in dtype:
        return np.random.default_rng(options.seed).random(n).astype(dtype_of(dtype))
    if bins > (most := 1 << 8 * dtype_of(dtype).itemsize):
        raise UserError(f"An index of {dtype} can name only {most:,} bins: give --bins {most}.")
    bins = min(bins, np.iinfo(dtype).max + 1)
    if isinstance(options.data, DataFile) and options.data.index:
        index = _fitted(file_input("scatter", options.data, bins).arrays()["index"], n)
    elif skew == "distinct":
        index = np.arange(n)
    else:
        index = _arrays(Input("scatter", "ones", "int32", n, bins, skew, seed=options.seed))[
            "index"
        ]
    return index.astype(dtype)


def _fitted(array: Array, n: int) -> Array:
    """Cut or repeated to length. A value that is not finite survives the cut."""
    if n >= array.size:
        return array if n == array.size else np.resize(array, n)
    part = array[:n].copy()
    if array.dtype.kind != "i" and n and not (finite := np.isfinite(array)).all():
        part[0] = array[finite.argmin()]
    return part


def exact_probe(n: int, precision: int) -> tuple[Array, Array]:
    """Small whole numbers whose products add up within so many bits. Many are zero if need be."""
    kinds = {31: "int32", 24: "float32", 11: "float16"}
    dtype = next((name for bits, name in kinds.items() if precision >= bits), "bfloat16")
    return _probe(n, dtype)


@lru_cache(maxsize=1)
def _probe(n: int, dtype: str) -> tuple[Array, Array]:
    made = Input("dot", "probe:0", dtype, n).arrays()
    return made["x"].astype(np.int8), made["y"].astype(np.int8)
