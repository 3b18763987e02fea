"""From a caller's arrays to the factors of the one total that is to be explained."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from reducelab.errors import UserError
from reducelab.numerics.conversion import as_array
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
    try:
        return as_array(array) if hasattr(array, "__len__") else np.asarray(array)
    except (TypeError, OverflowError) as error:
        raise UserError(f"Cannot read the values: {error}.") from None


def check_labels(x: Any, other: Any) -> None:
    """pandas pairs values by label, and NumPy by position. They must not disagree."""
    for labels in x.axes if hasattr(x, "iloc") and hasattr(other, "iloc") else ():
        same = len(labels) == len(other.index) and labels.isin(other.index).all()
        if same and not any(each.equals(other.index) for each in x.axes):
            raise UserError("The labels are in different orders. Put them in the same order first.")


@dataclass(frozen=True)
class Cell:
    """A position in a result of some shape, of which one axis may count bins."""

    position: tuple[int, ...]
    shape: tuple[int, ...]
    bin_axis: int | None

    def of(self, result: Any) -> Array:
        """The number itself, or this cell of a whole result."""
        array, position, shape = on_host(result), list(self.position), list(self.shape)
        if array.size == 1 or not position:
            return array
        if (k := self.bin_axis) is not None and array.ndim == len(shape):
            if hasattr(result, "iloc"):  # A groupby has a row for each key that occurs.
                if position[k] not in result.axes[k]:
                    raise UserError(f"The result has no label {position[k]}.")
                position[k], shape[k] = result.axes[k].get_loc(position[k]), 0
            shape[k] = max(shape[k], array.shape[k])
        if array.squeeze().shape != tuple(n for n in shape if n != 1):  # as with keepdims
            raise UserError(
                f"got has shape {array.shape}, and the whole result would have {tuple(shape)}. "
                "Check the axis, or give the cell's own number."
            )
        return np.asarray(array.reshape(shape)[tuple(position)])


def factors_of_cell(
    x: Array,
    y: Array | None,
    axis: Positions | None,
    index: Array | None,
    cell: Positions | None,
) -> tuple[list[Array], Cell]:
    """The factors that go into one cell of the result, and that cell."""
    dtype = _common_dtype([x] if y is None else [x, y])
    flat = axis is None and index is not None and index.size == x.size
    along = not flat and (axis is not None or index is not None)
    shape = (x.size,) if flat else x.shape
    if axis is None:
        axis = range(len(shape)) if index is None else 0
    axes = np.atleast_1d(axis).tolist()
    try:
        added = normalize_axis_tuple(axes, len(shape))
    except ValueError:
        raise UserError(f"The data has shape {shape}, and no axis {_listed(axes)}.") from None
    factors = [x] if y is None else [x, _paired(y, x, added if along else None)]
    factors = [each.reshape(shape) for each in factors]

    kept = [k for k in range(len(shape)) if k not in added or index is not None]
    position = () if cell is None else tuple(np.atleast_1d(cell).tolist())
    if len(position) == len(shape) and not any(position[k] for k in added if k not in kept):
        position = tuple(position[k] for k in kept) or position  # as with keepdims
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
    lengths, bin_axis = list(shape), None
    if index is not None:
        index, bin_axis = _checked(index, shape, added), added[0]
        picks[bin_axis] = index == position[bin_axis]
        lengths[bin_axis] = max(int(index.max(initial=0)), position[bin_axis]) + 1
    place = Cell(position, tuple(lengths[k] for k in kept), bin_axis)
    return [np.ascontiguousarray(each[tuple(picks)], dtype) for each in factors], place


def _listed(positions: Sequence[int]) -> str:
    return ",".join(map(str, positions))


def _common_dtype(factors: list[Array]) -> np.dtype[Any]:
    names = sorted({each.dtype.name for each in factors})
    if unknown := [name for name in names if name not in DTYPES]:
        raise UserError(f"The data is {unknown[0]}. Convert it to one of {', '.join(DTYPES)}.")
    if len(names) > 1 and any(DTYPES[name].itemsize == 2 for name in names):
        raise UserError(f"The factors are {' and '.join(names)}. Convert them as the program does.")
    return np.result_type(*(DTYPES[name] for name in names))


def _paired(y: Array, x: Array, added: tuple[int, ...] | None) -> Array:
    """A vector lies along the axis that is added, as in v @ M. Any other y is broadcast."""
    if added and len(added) == 1 and y.size == x.shape[added[0]] and y.squeeze().ndim == 1:
        along = tuple(y.size if k == added[0] else 1 for k in range(x.ndim))
        if y.ndim > 1 and y.shape != along[-y.ndim :]:
            raise UserError(f"y of shape {y.shape} lies across axis {added[0]}. Give it as 1-D.")
        y = y.reshape(along)
    try:
        return y.reshape(x.shape) if added is None else np.broadcast_to(y, x.shape)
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
