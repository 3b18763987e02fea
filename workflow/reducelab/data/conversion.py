"""From the dtype that a file holds to one of the six, only ever on request."""

from typing import Any

import numpy as np

from reducelab.data.span import CHUNK
from reducelab.errors import UserError
from reducelab.numerics.dtypes import DTYPES, INTEGERS, Array
from reducelab.numerics.floats import FLOAT_FORMATS

UNNAMED_BFLOAT16 = np.dtype("V2")  # What numpy.save writes for bfloat16.


def target_dtype(stored: np.dtype[Any], requested: str | None) -> str:
    if stored == UNNAMED_BFLOAT16:
        if requested != "bfloat16":
            raise UserError("it holds unnamed 2-byte values; if they are bfloat16, give that dtype")
    elif not np.can_cast(stored, np.float64, "same_kind"):
        raise UserError(f"its dtype {stored} is not a real number type")
    elif requested is None and stored.name not in DTYPES:
        raise UserError(
            f"its dtype {stored.name} is not supported; "
            f"to convert it, give a dtype from {', '.join(DTYPES)}"
        )
    return requested or stored.name


def convert(array: Array, dtype: str) -> Array:
    """Floats round to nearest. A value that would overflow, wrap or lose a fraction is refused."""
    if array.dtype in (DTYPES[dtype], UNNAMED_BFLOAT16):
        return array.view(DTYPES[dtype])
    converted = np.empty(array.size, DTYPES[dtype])
    for start in range(0, array.size, CHUNK):
        piece = array[start : start + CHUNK]
        with np.errstate(all="ignore"):
            values, kept = (_to_integer if dtype in INTEGERS else _to_float)(piece, dtype)
        if not kept.all():
            at = int(kept.argmin())
            raise UserError(f"{dtype} cannot hold element {start + at:,}, which is {piece[at]}")
        converted[start : start + CHUNK] = values
    return converted


def _to_integer(values: Array, dtype: str) -> tuple[Array, Array]:
    limits = np.iinfo(DTYPES[dtype])
    if values.dtype.kind in "iu":
        return values, (values >= limits.min) & (values <= limits.max)
    wide = values.astype(np.promote_types(values.dtype, np.float64))
    kept = (wide >= limits.min) & (wide < limits.max + 1) & (wide == np.rint(wide))
    return np.where(kept, wide, 0), kept


def _to_float(values: Array, dtype: str) -> tuple[Array, Array]:
    rounded = FLOAT_FORMATS[dtype].round(values.astype(float)) if dtype == "bfloat16" else values
    rounded = rounded.astype(DTYPES[dtype])
    return rounded, np.isfinite(rounded) | ~np.isfinite(values)
