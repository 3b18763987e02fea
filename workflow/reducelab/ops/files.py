"""Users' files as inputs."""

from dataclasses import replace

from reducelab.data.datafile import DataFile
from reducelab.data.readers import describe, read_array
from reducelab.data.skews import INDEX_DTYPES
from reducelab.errors import UserError
from reducelab.numerics.oracle import check_index
from reducelab.ops.inputs import Input
from reducelab.ops.problem import Problem


def file_input(
    op: str,
    file: DataFile,
    bins: int | None = None,
    skew: str | None = None,
    index_dtype: str | None = None,
    seed: int = 0,
) -> Input:
    """Describe a reduction of a file, with the file's own dtype and length, and check it.

    A dot product with no y is x with itself. A scatter-add with no index draws one from `skew`.
    With an index it has no skew, and by default the index's dtype and as many bins as it needs.
    """
    dtype, n = describe(file)
    problem = Problem(op, dtype, n, bins)
    y = file.y if "y" in problem.input_dtypes() else None
    index = file.index if "index" in problem.input_dtypes() else None
    if y and (y_dtype := _partner_dtype(y, file, problem.length("y"))) != dtype:
        raise UserError(
            f"{file.path} is {dtype} but {y.path} is {y_dtype}; give one a dtype to convert it"
        )
    if index:
        stored_dtype = _partner_dtype(index, file, problem.length("index"))
        indices = read_array(index)
        if bins is None and stored_dtype in INDEX_DTYPES:
            bins = int(indices.max(initial=0)) + 1
        check_index(indices, 1 if bins is None else bins, f"the index in {index.path}")
        skew, index_dtype = None, index_dtype or stored_dtype
    return Input(op, replace(file, y=y, index=index), dtype, n, bins, skew, index_dtype, seed)


def _partner_dtype(partner: DataFile, file: DataFile, n: int) -> str:
    dtype, size = describe(partner)
    if size != n:
        raise UserError(
            f"the lengths differ: {file.label} has {n:,} values and {partner.label} has {size:,}"
        )
    return dtype
