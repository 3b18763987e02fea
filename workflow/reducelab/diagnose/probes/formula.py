"""What a kernel was found to compute: its terms, where each goes, and where the answer lies."""

import math
from dataclasses import dataclass

import numpy as np

from reducelab.diagnose.execute.observation import Contents, Subject
from reducelab.diagnose.plan import dtype_of
from reducelab.numerics.dtypes import Array
from reducelab.numerics.floats import FLOAT_FORMATS

PLAIN = (0, 1, 0)


def precision_of(dtype: str) -> int:
    form = FLOAT_FORMATS.get(dtype)
    return form.precision if form else int(np.iinfo(dtype).max).bit_length()


def filled(subject: Subject, x: Array | float, y: Array | float = 1, /, **named: Array) -> Contents:
    """Contents in which the first input that is not named is x, and any other is y."""
    others = [name for name in subject.inputs if name not in named]
    wanted = {**dict.fromkeys(others, y), **dict.fromkeys(others[:1], x), **named}
    return {
        name: np.broadcast_to(each, np.shape(each) or subject.n).astype(
            dtype_of(subject.dtypes[name])
        )
        for name, each in wanted.items()
    }


@dataclass(frozen=True)
class Formula:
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

    @property
    def cells(self) -> int:
        return self.shape[0] * self.shape[2] if self.shape else self.bins

    @property
    def op(self) -> str:
        return "scatter" if self.index else "dot" if len(set(self.factors)) > 1 else "sum"

    @property
    def scaled(self) -> bool:
        return self.root or self.divisor != 1

    @property
    def plain(self) -> bool:
        """Whether it is one of the operations that a sweep has."""
        odd = self.scaled or self.magnitudes or self.shape or self.binning != PLAIN
        return not odd and len(set(self.factors)) == len(self.factors) > 0

    def describe(self, n: int) -> str:
        if self.index:
            what = f"the sums of {self.factors[0]}" if self.factors else "the counts"
            start, by, modulus = self.binning or PLAIN
            key = f"({self.index} - {start})" if start else self.index
            key += f" / {by}" * (by > 1) + f" % {modulus}" * (modulus > 0)
            return f"{what} in {'the' if self.binning else 'worked-out'} bins of {key}"
        term = " * ".join(self.factors) or "its own terms"
        term = f"|{term}|" if self.magnitudes else term
        is_mean = self.divisor == (self.shape[1] if self.shape else n) != 1
        words = f"the {'mean' if is_mean else 'sum'} of {term}"
        words += f", over {self.divisor:,}" * (self.divisor != 1 and not is_mean)
        if self.shape:
            sizes = " x ".join(f"{size:,}" for size in self.shape if size > 1)
            words += f" along axis {int(self.shape[0] > 1)} of {sizes}"
        return f"the square root of {words}" if self.root else words

    def precision(self, subject: Subject) -> int:
        """Whole numbers of so many bits pass through it unchanged."""
        types = [subject.dtypes[self.holder], *subject.floats]
        types += [each for each in subject.dtypes.values() if "float" in each]
        return min(*map(precision_of, types), 11 if self.scaled else 31)

    def targets(self, contents: Contents, n: int) -> Array | None:
        """The cell that each term goes into."""
        if self.shape:
            line, column = np.divmod(np.arange(n), self.shape[2])
            return np.asarray(line // self.shape[1] * self.shape[2] + column)
        if self.index and self.binning:
            start, by, modulus = self.binning
            keys = (contents[self.index].astype(np.int64) - start) // by
            return keys % modulus if modulus else keys
        return None

    def terms(self, contents: Contents, n: int) -> list[Array]:
        factors = [contents[name] for name in self.factors] or [np.ones(n, np.int32)]
        return [np.abs(each) for each in factors] if self.magnitudes else factors

    def totals(self, contents: Contents, n: int) -> Array:
        """For a probe, whose terms float64 adds exactly."""
        terms = math.prod(each.astype(np.float64) for each in self.terms(contents, n))
        targets = self.targets(contents, n)
        if targets is None:
            return np.array([np.sum(terms)])
        return np.bincount(targets, terms, self.cells)

    def partials(self, subject: Subject, contents: Contents, written: Contents) -> Array:
        """The cells that hold the answer, with a row for each copy of it."""
        dtype, in_place = dtype_of(subject.dtypes[self.holder]), self.holder in subject.inputs
        cells = written.get(self.holder, contents.get(self.holder, np.zeros(0, dtype)))
        threads, width = subject.grid * subject.block, self.cells
        stretch = subject.block * max(-(-subject.n // max(threads, 1)), 1)
        cells = cells[
            {
                "one": slice(width),
                "last": slice(subject.n - 1, subject.n),
                "heads": slice(0, subject.n, stretch),
                "block": slice(subject.grid * width),
                "rows": slice(subject.grid * width),
                "thread": slice(threads if in_place else None),
            }[self.layout]
        ]
        copies = subject.grid if self.layout == "rows" else max(-(-cells.size // width), 1)
        cells = np.concatenate([cells, np.zeros(copies * width - cells.size, dtype)])
        return cells.reshape(width, -1).T if self.layout == "rows" else cells.reshape(-1, width)

    def reading(self, subject: Subject, contents: Contents, written: Contents) -> Array:
        """The totals that the answer stands for, before any division or root."""
        cells = self.partials(subject, contents, written).astype(np.float64)
        return np.asarray((cells ** (1 + self.root)).sum(axis=0) * self.divisor)

    def read(self, subject: Subject, contents: Contents, how: str = "") -> Array:
        return self.reading(subject, contents, subject.run(contents, how))

    def agree(self, subject: Subject, got: Array | float, wanted: Array | float) -> bool:
        """On a probe. Only a division or a root rounds."""
        slack = 2.0 ** (3 - precision_of(subject.dtypes[self.holder])) + 1e-4 if self.scaled else 0
        return np.shape(got) == np.shape(wanted) and np.allclose(got, wanted, slack, 0, True)
