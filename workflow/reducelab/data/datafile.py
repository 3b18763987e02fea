"""How a user names an array in a file."""

from dataclasses import dataclass
from pathlib import Path

MAX_N = 1 << 34
MAX_BINS = 1 << 26


@dataclass(frozen=True)
class DataFile:
    """An array in a file, with the second operand of a dot product or a scatter-add, if any."""

    path: str
    key: str | None = None  # which array of an .npz or safetensors file
    column: str | None = None  # which column of a CSV or Parquet file
    dtype: str | None = None  # what a raw file holds; for any other, a conversion
    y: "DataFile | None" = None
    index: "DataFile | None" = None

    @property
    def label(self) -> str:
        """A name for tables and reports, which are shared: it never shows a directory."""
        part = self.key or self.column
        return Path(self.path).name + (f":{part}" if part else "")
