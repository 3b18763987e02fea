"""How a user names an array in a file."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

from reducelab.errors import UserError

MAX_N = 1 << 34
MAX_BINS = 1 << 26
MAX_LISTED = 20


@dataclass(frozen=True)
class DataFile:
    """An array in a file, with the second factor or the index that goes with it, if any."""

    path: str
    key: str | None = None  # which array of an .npz or safetensors file
    column: str | None = None  # which column of a CSV or Parquet file
    dtype: str | None = None  # what a raw file holds; for any other, a conversion
    y: "DataFile | None" = None
    index: "DataFile | None" = None
    number: int | None = None  # tells it from another file of the same name
    columns: tuple[str, ...] | None = None  # those of a table that make a matrix; () for all
    besides: str | None = None  # a column that "all" leaves out
    shape: tuple[int, ...] | None = None  # in place of its own; one extent may be -1
    row: int | None = None  # just this one, as of a graph's [2, edges]

    @property
    def label(self) -> str:
        """A name for tables and reports, which are shared: it never shows a directory."""
        part = self.key or self.column
        name = Path(self.path).name + (f":{part}" if part else "")
        name += "" if self.row is None else f"[{self.row}]"
        return f"{name} ({self.number})" if self.number else name

    def warn(self, doubt: str) -> None:
        warnings.warn(f"{self.path}: {doubt}", stacklevel=1)


def choose(what: str, wanted: str | None, names: Sequence[str]) -> str:
    """The key or column that was asked for, or the only one. Otherwise the error lists them."""
    if not names:
        raise UserError("it holds no arrays")
    if wanted is None and len(names) == 1:
        return names[0]
    if wanted is not None and wanted in names:
        return wanted
    raise unchosen(what, wanted, names)


def unchosen(what: str, wanted: str | None, names: Sequence[str]) -> UserError:
    close = get_close_matches(wanted or "", names)
    names = [*close, *(name for name in names if name not in close)]
    listed = ", ".join(map(repr, names[:MAX_LISTED]))
    if len(names) > MAX_LISTED:
        listed += f" and {len(names) - MAX_LISTED:,} more"
    problem = f"say which {what} to read" if wanted is None else f"it has no {what} {wanted!r}"
    return UserError(f"{problem}; its {what}s are {listed}")
