"""The shape of each float dtype, as plain Python numbers."""

from dataclasses import dataclass

import numpy as np

from reducelab.numerics.dtypes import Array


@dataclass(frozen=True)
class FloatFormat:
    precision: int  # significant bits, counting the implicit one
    max_exponent: int  # floor(log2) of the largest value

    @property
    def min_exponent(self) -> int:
        """log2 of the smallest normal value."""
        return 1 - self.max_exponent

    @property
    def largest(self) -> float:
        return (2 - 2.0 ** (1 - self.precision)) * 2.0**self.max_exponent

    @property
    def smallest(self) -> float:
        """The smallest subnormal value."""
        return 2.0 ** (self.min_exponent + 1 - self.precision)

    def last_place(self, exponent: Array) -> Array:
        """log2 of the spacing at values of these exponents. It grows on past the largest value."""
        place: Array = np.maximum(exponent, self.min_exponent) + 1 - self.precision
        return place

    def round(self, values: Array) -> Array:
        """float64 values rounded to this precision. A cast to bfloat16 would round twice."""
        place = self.last_place(np.frexp(values)[1] - 1)
        rounded: Array = np.ldexp(np.rint(np.ldexp(values, -place)), place)
        return rounded


FLOAT_FORMATS = {
    "float16": FloatFormat(11, 15),
    "bfloat16": FloatFormat(8, 127),
    "float32": FloatFormat(24, 127),
    "float64": FloatFormat(53, 1023),
}
