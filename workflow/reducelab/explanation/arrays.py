"""From a caller's arrays to the factors of the one total that is to be explained."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from reducelab.errors import UserError
from reducelab.numerics.dtypes import DTYPES, Array

MAX_N = 1 << 27
Positions = int | Sequence[int]


def check_length(n: int) -> None:
    if n > MAX_N:
        raise UserError(f"The data has {n:,} values, and the limit of explain is {MAX_N:,}.")


def on_host(array: Any) -> Array:
    """A list, or an array of any library, as NumPy's."""
    check_length(math.prod(getattr(array, "shape", ())))
    if isinstance(array, np.ma.MaskedArray):
        array = array.filled(0)  # as its own sum does
    elif hasattr(array, "detach"):  # torch, which will not hand a bfloat16 to NumPy
        if str(array.dtype) == "torch.bfloat16":
            return on_host(array.float()).astype(DTYPES["bfloat16"])
        array = array.numpy(force=True)
    elif hasattr(array, "__cuda_array_interface__") and hasattr(array, "get"):  # CuPy
        array = array.get()
    return np.asarray(array)


def factors_of_cell(
    x: Array,
    y: Array | None,
    axis: Positions | None,
    index: Array | None,
    cell: Positions | None,
) -> tuple[list[Array], tuple[int, ...]]:
    """The factors that go into one cell of the result, and the cell's position."""
    dtype = _common_dtype([x] if y is None else [x, y])
    factors = [x] if y is None else [x, _paired(y, x, broadcast=axis is not None)]
    if index is not None and axis is None and index.size == x.size:
        factors = [each.reshape(-1) for each in factors]
    shape = factors[0].shape
    if axis is None:
        axis = range(len(shape)) if index is None else 0
    axes = np.atleast_1d(axis).tolist()
    try:
        added = normalize_axis_tuple(axes, len(shape))
    except ValueError:
        raise UserError(f"The data has shape {shape}, and no axis {_listed(axes)}.") from None

    kept = [k for k in range(len(shape)) if k not in added or index is not None]
    position = () if cell is None else tuple(np.atleast_1d(cell).tolist())
    if len(position) != len(kept):
        raise UserError(
            f"The result has many cells. Name one, as in --cell {_listed([0] * len(kept))}."
            if kept
            else "The result is one number, and has no cells. Give an axis or an index."
        )
    picks: list[Any] = [slice(None)] * len(shape)
    for k, at in zip(kept, position, strict=True):
        if not isinstance(at, int) or not 0 <= at < (math.inf if k in added else shape[k]):
            raise UserError(f"The result has no cell {_listed(position)}.")
        picks[k] = at
    if index is not None:
        picks[added[0]] = _checked(index, shape, added) == picks[added[0]]
    return [np.ascontiguousarray(each[tuple(picks)], dtype) for each in factors], position


def _listed(positions: Sequence[int]) -> str:
    return ",".join(map(str, positions))


def _common_dtype(factors: list[Array]) -> np.dtype[Any]:
    names = sorted({each.dtype.name for each in factors})
    if unknown := [name for name in names if name not in DTYPES]:
        raise UserError(f"The data is {unknown[0]}. Convert it to one of {', '.join(DTYPES)}.")
    if len(names) > 1 and any(DTYPES[name].itemsize == 2 for name in names):
        raise UserError(f"The factors are {' and '.join(names)}. Convert them as the program does.")
    return np.result_type(*(DTYPES[name] for name in names))


def _paired(y: Array, x: Array, broadcast: bool) -> Array:
    try:
        return np.broadcast_to(y, x.shape) if broadcast else y.reshape(x.shape)
    except ValueError:
        raise UserError(f"The lengths differ: x has shape {x.shape}, and y {y.shape}.") from None


def _checked(index: Array, shape: tuple[int, ...], added: tuple[int, ...]) -> Array:
    if index.size and (index.dtype.kind not in "iu" or index.min() < 0):
        raise UserError("An index must hold integers, from 0 up.")
    if len(added) != 1 or index.size != shape[added[0]]:
        raise UserError(
            f"The index has {index.size:,} values, and the data has shape {shape}. It needs one "
            "for each element, or for each position along one axis."
        )
    return index.reshape(-1)
