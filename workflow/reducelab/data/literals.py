"""Numbers as dataset names spell them: 3, -0.5, 1e8, 2^40, -2^-149, inf, nan."""

import math
import re

import ml_dtypes
import numpy as np

from reducelab.numerics.dtypes import DTYPES, INTEGERS, Array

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
    # Rounded here because a cast to bfloat16 goes through float32, and so rounds twice.
    info = ml_dtypes.finfo(DTYPES[dtype])
    place = max(math.frexp(number)[1] - 1, int(info.minexp)) - int(info.nmant)
    rounded = round(math.ldexp(number, -place)) * 2.0**place
    return rounded if 0 < abs(rounded) <= float(info.max) else None


def holds(number: Number, dtype: str) -> bool:
    """Whether the dtype has exactly this value."""
    held = nearest(number, dtype)
    return held is not None and (held == number or math.isnan(held))


def as_array(numbers: tuple[Number, ...], dtype: str) -> Array:
    return np.array([nearest(number, dtype) for number in numbers], DTYPES[dtype])
