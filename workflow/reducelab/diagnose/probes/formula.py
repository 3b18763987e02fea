"""What a kernel was found to compute: its terms, where each goes, and where the answer lies."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

import numpy as np

from reducelab.diagnose.execute.observation import Contents
from reducelab.diagnose.plan import dtype_of
from reducelab.diagnose.probes.subject import Subject
from reducelab.numerics.dtypes import Array
from reducelab.numerics.floats import FLOAT_FORMATS
from reducelab.ops.inputs import Input

PLAIN = (0, 1, 0)
PROBE_DTYPES = {31: "int32", 24: "float32", 11: "float16", 0: "bfloat16"}  # by their precision


def precision_of(dtype: str) -> int:
    form = FLOAT_FORMATS.get(dtype)
    return form.precision if form else int(np.iinfo(dtype).max).bit_length()


def least_precision(subject: Subject) -> int:
    """Of the floats that its values may pass through."""
    types = (*subject.plan.traits.floats, *subject.plan.dtypes.values())
    return min([31, *(precision_of(each) for each in types if "float" in each)])


@lru_cache(maxsize=1)
def _probe(n: int, dtype: str) -> list[Array]:
    made = Input("dot", "probe:0", dtype, n).arrays()
    return [made[role].astype(np.int8) for role in "xy"]


@dataclass(frozen=True)
class Formula:
    subject: Subject
    holder: str
    layout: str  # of LAYOUTS, or `rows` for bins that each have a row with a cell a block
    factors: tuple[str, ...] = ()  # the inputs whose product is a term; with none, a term is 1
    magnitudes: bool = False
    divisor: int = 1
    root: bool = False
    shape: tuple[int, int, int] | None = None  # outer, length and inner: sums along the middle
    index: str | None = None
    bins: int = 1
    binning: tuple[int, int, int] | None = PLAIN  # a bin is (key - a) // b % c; None if not found
    additive: bool = True  # if not, it only looks like a sum, and only a fault can say why

    def on(self, subject: Subject) -> Self:
        """The same for another launch. A mean stays a mean."""
        is_mean = self.divisor == self.subject.n > 1
        return replace(self, subject=subject, divisor=subject.n if is_mean else self.divisor)

    @property
    def dtype(self) -> str:
        return self.subject.plan.dtypes[self.holder]

    @property
    def cells(self) -> int:
        return self.shape[0] * self.shape[2] if self.shape else self.bins

    @property
    def op(self) -> str:
        return "scatter" if self.index else "dot" if len(set(self.factors)) > 1 else "sum"

    @property
    def roles(self) -> dict[str, str]:
        """What a sweep calls each input."""
        index = {self.index: "index"} if self.index else {}
        return dict(zip(dict.fromkeys(self.factors), "xy", strict=False)) | index

    @property
    def scaled(self) -> bool:
        return self.root or self.divisor != 1

    @property
    def plain(self) -> bool:
        """Whether it is one of the operations that a sweep has."""
        odd = self.scaled or self.magnitudes or self.shape or self.binning != PLAIN
        return not odd and len(set(self.factors)) == len(self.factors) > 0

    @property
    def precision(self) -> int:
        """Whole numbers of so many bits pass through it unchanged."""
        return min(
            least_precision(self.subject), precision_of(self.dtype), 11 if self.scaled else 31
        )

    def describe(self) -> str:
        if self.index:
            what = f"the sums of {self.factors[0]}" if self.factors else "the counts"
            start, by, modulus = self.binning or PLAIN
            key = f"({self.index} - {start})" if start else self.index
            key += f" / {by}" * (by > 1) + f" % {modulus}" * (modulus > 0)
            return f"{what} in {'the' if self.binning else 'worked-out'} bins of {key}"
        term = " * ".join(self.factors) or "its own terms"
        term = f"|{term}|" if self.magnitudes else term
        is_mean = self.divisor == (self.shape[1] if self.shape else self.subject.n) != 1
        words = f"the {'mean' if is_mean else 'sum'} of {term}"
        words += f", over {self.divisor:,}" * (self.divisor != 1 and not is_mean)
        if self.shape:
            sizes = " x ".join(f"{size:,}" for size in self.shape if size > 1)
            words += f" along axis {int(self.shape[0] > 1)} of {sizes}"
        return f"the square root of {words}" if self.root else words

    def filled(self, x: Array | float, y: Array | float = 1) -> Contents:
        """With these factors, and the user's keys. If the bins are not known, all take one."""
        if not self.index:
            return self.subject.filled(x, y)
        keys = self.subject.keys(self.index)
        keys = keys if self.binning else np.full_like(keys, keys.min())
        return self.subject.filled(x, **{self.index: keys})

    def probe(self) -> Contents:
        """Small whole numbers that add up exactly in any order. Many are zero if need be."""
        dtype = next(name for bits, name in PROBE_DTYPES.items() if self.precision >= bits)
        return self.filled(*_probe(self.subject.n, dtype))

    def own(self) -> Contents:
        """The user's data."""
        keys = {self.index: self.subject.keys(self.index)} if self.index else {}
        return {
            **self.subject.values(*(k for k in self.subject.plan.inputs if k not in keys)),
            **keys,
        }

    def targets(self, contents: Contents) -> Array | None:
        """The cell that each term goes into."""
        if self.shape:
            line, column = np.divmod(np.arange(self.subject.n), self.shape[2])
            return np.asarray(line // self.shape[1] * self.shape[2] + column)
        if self.index and self.binning:
            start, by, modulus = self.binning
            keys = (contents[self.index].astype(np.int64) - start) // by
            return keys % modulus if modulus else keys
        return None

    def terms(self, contents: Contents) -> list[Array]:
        factors = [contents[name] for name in self.factors] or [np.ones(self.subject.n, np.int32)]
        return [np.abs(each) for each in factors] if self.magnitudes else factors

    def totals(self, contents: Contents) -> Array:
        """For a probe, whose terms float64 adds exactly."""
        terms = math.prod(each.astype(np.float64) for each in self.terms(contents))
        targets = self.targets(contents)
        return (
            np.array([np.sum(terms)])
            if targets is None
            else np.bincount(targets, terms, self.cells)
        )

    def partials(self, contents: Contents, written: Contents) -> Array:
        """The cells that hold the answer, with a row for each copy of it."""
        plan, n, width, dtype = self.subject.plan, self.subject.n, self.cells, dtype_of(self.dtype)
        grid, block = math.prod(plan.grid_of(plan.stages[-1])), math.prod(plan.stages[-1].block)
        held = {
            "one": slice(width),
            "last": slice(n - 1, n),
            "heads": slice(0, n, block * max(-(-n // max(grid * block, 1)), 1)),
            "thread": slice(grid * block if self.holder in plan.inputs else None),
        }.get(self.layout, slice(grid * width))
        cells = written.get(self.holder, contents.get(self.holder, np.zeros(0, dtype)))[held]
        copies = grid if self.layout == "rows" else max(-(-cells.size // width), 1)
        cells = np.concatenate([cells, np.zeros(copies * width - cells.size, dtype)])
        return cells.reshape(width, -1).T if self.layout == "rows" else cells.reshape(-1, width)

    def reading(self, contents: Contents, written: Contents) -> Array:
        """The totals that the answer stands for, before any division or root."""
        cells = self.partials(contents, written).astype(np.float64)
        return np.asarray((cells ** (1 + self.root)).sum(axis=0) * self.divisor)

    def read(self, contents: Contents, how: str = "") -> Array:
        return self.reading(contents, self.subject.run(contents, how))

    def total(self, x: Array | float, y: Array | float = 1) -> float:
        """The grand total that it gives for these factors."""
        return float(self.read(self.filled(x, y)).sum())

    def agree(self, got: Array | float, wanted: Array | float) -> bool:
        """On a probe. Only a division or a root rounds."""
        slack = 2.0 ** (3 - precision_of(self.dtype)) + 1e-4 if self.scaled else 0
        return np.shape(got) == np.shape(wanted) and np.allclose(got, wanted, slack, 0, True)
