"""Users' files as inputs."""

from pathlib import Path

from reducelab.data.datafile import MAX_BINS, DataFile
from reducelab.data.datasets import KINDS
from reducelab.data.inputs import Input
from reducelab.data.readers import read_array
from reducelab.errors import UserError
from reducelab.numerics.oracle import check_index

__all__ = ["DataFile", "file_input", "is_file", "read_array"]


def is_file(name: str) -> bool:
    """Whether a name is meant as a path rather than a dataset, even if no such file exists."""
    family = name.partition(":")[0]
    return family not in KINDS and (any(mark in family for mark in "./\\") or Path(name).is_file())


def file_input(
    op: str,
    file: DataFile,
    bins: int | None = None,
    skew: str | None = None,
    index_dtype: str | None = None,
    seed: int = 0,
) -> Input:
    x = read_array(file)
    return Input(op, file, x.dtype.name, x.size, bins, skew, index_dtype, seed)
