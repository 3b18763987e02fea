"""A number to be explained, with how much of it is known."""

import math
import re
from dataclasses import dataclass
from decimal import Decimal

import numpy as np

from reducelab.data.literals import Number, parse_number
from reducelab.errors import UserError
from reducelab.numerics.dtypes import DTYPES
from reducelab.numerics.floats import FLOAT_FORMATS


@dataclass(frozen=True)
class Got:
    """The program's true result is within `slack` of `value`."""

    value: Number
    slack: float = 0.0
    dtype: str | None = None  # the float type that it was held in, if that is known

    @classmethod
    def parse(cls, text: str) -> "Got":
        """From what a program printed, such as 5.24e5 or tensor(1.5, device='cuda:0')."""
        call = re.fullmatch(r"\s*[\w.]+\(\[?([^],)]*).*\)\s*", text)
        dtype = next(iter(re.findall(r"bfloat16|float(?:16|32|64)", text)), None)
        text = (call[1] if call else text).strip()
        if re.fullmatch(r"[-+]?[1-9]\d?\d?,\d{3}", text):
            readings = " or ".join(text.replace(",", mark) for mark in ("", "."))
            raise UserError(f"--got: {text} could be {readings}. Write the one that you mean.")
        if re.fullmatch(r"[-+]?[1-9]\d?\d?(,\d{3})+(\.\d*)?", text):
            text = text.replace(",", "")
        try:
            value = 0 if text == "0" else parse_number(text)
        except ValueError as error:
            raise UserError(f"--got: {error}.") from None
        if isinstance(value, int) or "^" in text or not math.isfinite(value):
            return cls(value, dtype=dtype)
        return cls(value, 10.0 ** min(int(Decimal(text).as_tuple().exponent), 308) / 2, dtype)

    def is_exactly(self, number: float, dtype: str) -> bool:
        held = rounded(self.value, dtype) if self.could_be_a(dtype) else self.value
        return number in (self.value, held) or (math.isnan(number) and math.isnan(self.value))

    def could_be_a(self, dtype: str) -> bool:
        if not math.isfinite(self.value) or dtype == "float64":
            return True
        # A whole number may be the shortest decimal for a float, with zeros to fill it out.
        digits = str(abs(self.value)) if isinstance(self.value, int) else "1"
        zeros = len(digits) - len(digits.rstrip("0")) if len(digits.rstrip("0")) > 5 else 0
        slack = 10.0**zeros / 2 if zeros else self.slack
        # A printed tie is `slack` away, and reading its decimal may put it a little further.
        return abs(rounded(self.value, dtype) - self.value) <= 1.01 * slack


def rounded(value: Number, dtype: str) -> float:
    return float(FLOAT_FORMATS[dtype].round(np.array(float(value))).astype(DTYPES[dtype]))
