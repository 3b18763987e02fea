"""Users' files as inputs."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

from reducelab.data.datafile import DataFile
from reducelab.data.readers import describe, is_table, read_array, shape_of, stored_dtype
from reducelab.data.skews import INDEX_DTYPES
from reducelab.errors import UserError
from reducelab.numerics.oracle import check_index
from reducelab.ops import OPS
from reducelab.ops.inputs import Input
from reducelab.ops.op import Layout
from reducelab.ops.problem import Problem


def file_input(
    op: str,
    file: DataFile,
    bins: int | None = None,
    skew: str | None = None,
    index_dtype: str | None = None,
    seed: int = 0,
    **axes: Any,
) -> Input:
    """Describe a reduction of a file, with the file's own dtype and shape, and check it.

    A dot product with no y is x with itself. With no index, one is drawn from `skew`. With an
    index there is no skew. Any other axis that is not given has its default.
    """
    operation, index_file = OPS[op], axes.pop("index_file", None)
    y = file.y if "y" in operation.factors else None
    index = index_file or file.index if operation.indices else None
    file = _as_matrix(file, index) if operation.batched else file
    dtype, n = describe(file)
    given = {"bins": bins, "skew": skew, "index_dtype": index_dtype, **axes}
    layout = with_defaults(op, given)
    if index:
        layout |= index_layout(index := as_index(index), given)
    shapes = shape_of(file), shape_of(index) if index else None
    try:
        layout |= operation.layout_of(*shapes)
    except UserError as error:
        raise UserError(f"{file.path}: {error}") from None
    layout |= {**operation.fields(0, layout), "n": n, "index_file": index_file and index}
    data = Input(op, replace(file, y=y, index=index), dtype, seed=seed, **layout)
    if y and (y_dtype := _partner_dtype(y, file, data.problem, "y")) != dtype:
        raise UserError(
            f"{file.path} is {dtype} but {y.path} is {y_dtype}; give one a dtype to convert it"
        )
    if index:
        _partner_dtype(index, file, data.problem, "index")
    return data


def _as_matrix(file: DataFile, index: DataFile | None) -> DataFile:
    """A table with no column chosen stands for all its columns, but for the index's."""
    if not is_table(file) or file.column or file.columns:
        return file
    beside = index and Path(index.path).resolve() == Path(file.path).resolve()
    return replace(file, columns=(), besides=index.column if index and beside else None)


def as_index(file: DataFile) -> DataFile:
    """NumPy writes whole numbers in text as 1.000e+00, and labels and tokens come in any width."""
    if file.dtype or (stored := stored_dtype(file)).name in INDEX_DTYPES:
        return file
    return replace(file, dtype="int64") if stored.kind in "iu" or is_table(file) else file


def with_defaults(op: str, layout: Layout) -> dict[str, Any]:
    given = {field: value for field, value in layout.items() if value is not None}
    return {axis.field: axis.default for axis in OPS[op].axes} | given


def index_layout(index: DataFile, given: Layout) -> dict[str, Any]:
    """An index's axes: unless they are given, its own dtype and as many bins as it needs."""
    indices = read_array(index)
    bins = given.get("bins")
    if bins is None:
        bins = int(indices.max(initial=0)) + 1 if indices.dtype.kind == "i" else 1
    check_index(indices, bins, f"the index in {index.path}")
    dtype = given.get("index_dtype") or indices.dtype.name
    return {"bins": bins, "skew": None, "index_dtype": dtype}


def index_length(index: DataFile) -> int:
    """Of an index that generated values are to be made for."""
    shape = shape_of(index)
    if len(shape) == 2 and 2 in shape and min(shape) > 1:
        raise UserError(
            f"{index.path} has shape {shape}, like the two ends of a graph's edges. Choose a "
            f"`{'row' if shape[0] == 2 else 'column'}`; or to use all of it, give `shape: [-1]`."
        )
    return math.prod(shape)


def _partner_dtype(partner: DataFile, file: DataFile, problem: Problem, role: str) -> str:
    (dtype, size), n = describe(partner), problem.length(role)
    if size != n:
        raise UserError(
            f"the lengths differ: {file.label} has {n:,} values and {partner.label} has {size:,}"
        )
    return dtype
