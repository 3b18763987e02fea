"""The terms of a reduction as integers, so that adding them loses nothing.

Every finite float is an integer times a power of two, and so is a product of two. The integer is
cut into 27-bit digits: a product of two digits fits an int64 with room for carries, and 2^35
digits can be added into one without overflow.
"""

from dataclasses import dataclass

import numpy as np

from reducelab.numerics.dtypes import Array
from reducelab.numerics.floats import FLOAT_FORMATS

DIGIT_BITS = 27
DIGIT_MASK = (1 << DIGIT_BITS) - 1
MAX_TERMS = 1 << 35


@dataclass(frozen=True)
class Terms:
    """Term i is the sum over k of digits[k][i] * 2^(exponent[i] + k * DIGIT_BITS).

    The last digit carries the sign. The others are never negative.
    """

    digits: list[Array]
    exponent: Array

    def __mul__(self, other: "Terms") -> "Terms":
        return Terms(multiply(self.digits, other.digits), self.exponent + other.exponent)


def split(values: Array) -> Terms:
    """Finite values of any of the six dtypes as terms."""
    if values.dtype.kind == "i":
        bits = 8 * values.itemsize
        whole = values.astype(np.int64)
        exponent = np.zeros(values.size, np.int32)
    else:
        bits = FLOAT_FORMATS[values.dtype.name].precision
        fraction, exponent = np.frexp(values.astype(np.float32) if bits < 24 else values)
        whole = (fraction * 2.0**bits).astype(np.int64)
        exponent -= bits
    digits = []
    for _ in range((bits - 1) // DIGIT_BITS):
        digits.append(whole & DIGIT_MASK)
        whole >>= DIGIT_BITS
    return Terms([*digits, whole], exponent)


def multiply(left: list[Array], right: list[Array]) -> list[Array]:
    """Long multiplication, element by element."""
    digits: list[Array] = []
    carry: Array = np.zeros(1, np.int64)
    for place in range(len(left) + len(right) - 1):
        column = carry
        for k, digit in enumerate(left):
            if 0 <= place - k < len(right):
                column = column + digit * right[place - k]
        digits.append(column & DIGIT_MASK)
        carry = column >> DIGIT_BITS
    return [*digits, carry]
