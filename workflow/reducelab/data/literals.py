"""Numbers as dataset names spell them: 3, -0.5, 1e8, 2^40, -2^-149, inf, nan."""

import math
import re

import numpy as np

from reducelab.numerics.dtypes import DTYPES, INTEGERS, Array
from reducelab.numerics.floats import FLOAT_FORMATS

Number = int | float


def parse_number(text: str) -> Number:
    """A whole number exactly, and any other as its nearest float64. Raises ValueError."""
    text = text.strip()
    if power := re.fullmatch(r"([+-]?)2\^([+-]?\d+)", text):
        if not -1074 <= int(power[2]) <= 1023:
            raise ValueError(f"{text} is outside the range of float64")
        return math.ldexp(-1.0 if power[1] == "-" else 1.0, int(power[2]))
    try:
        number = float(text)
    except ValueError:
        raise ValueError(f"{text!r} is not a number") from None
    vanished = number == 0 and re.match(r"[^eE]*[1-9]", text)
    if vanished or (math.isinf(number) and "inf" not in text.lower()):
        raise ValueError(f"{text} is outside the range of float64")
    return int(text) if number and re.fullmatch(r"[+-]?\d+", text) else number


def nearest(number: Number, dtype: str) -> Number | None:
    """The dtype's nearest value. None if that would lose the number rather than round it."""
    if dtype in INTEGERS:
        limits = np.iinfo(DTYPES[dtype])
        whole = limits.min <= number <= limits.max and number == int(number)
        return int(number) if whole else None
    if number == 0 or not math.isfinite(number):
        return number
    form = FLOAT_FORMATS[dtype]
    with np.errstate(over="ignore"):
        rounded = float(form.round(np.array(float(number))))
    return rounded if 0 < abs(rounded) <= form.largest else None


def holds(number: Number, dtype: str) -> bool:
    """Whether the dtype has exactly this value."""
    held = nearest(number, dtype)
    return held is not None and (held == number or math.isnan(held))


def as_array(numbers: tuple[Number, ...], dtype: str) -> Array:
    return np.array([nearest(number, dtype) for number in numbers], DTYPES[dtype])
