"""Terms sorted by the band of cells that they go into, in a temporary file once they are many."""

from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import SpooledTemporaryFile, gettempdir
from typing import IO, Any

import numpy as np

from reducelab.errors import MachineError
from reducelab.numerics.answer import BAND
from reducelab.numerics.dtypes import Array

IN_MEMORY = 1 << 27  # bytes
BATCH = 1 << 19  # terms


class Spool:
    """Each batch of terms is written in order of band, so a band is one stretch of each batch."""

    def __init__(self, file: IO[bytes], dtype: np.dtype[Any], cells: int) -> None:
        self._file, self._dtype, self._bands = file, dtype, -(-cells // BAND)
        self._record = np.dtype([("value", f"u{dtype.itemsize}"), ("cell", np.uint16)])
        self._stretches: list[list[tuple[int, int]]] = [[] for _ in range(self._bands)]

    def add(self, values: Array, cells: Array) -> None:
        for start in range(0, values.size, BATCH):
            self._add(values[start : start + BATCH], cells[start : start + BATCH])

    def _add(self, values: Array, cells: Array) -> None:
        bands = (cells // BAND).astype(np.uint16)  # NumPy sorts 16-bit keys by radix.
        order = np.argsort(bands, kind="stable")
        records = np.empty(values.size, self._record)
        records["value"] = values.view(self._record["value"])[order]
        records["cell"] = cells.astype(np.uint16)[order]
        edges = np.searchsorted(bands[order], np.arange(self._bands + 1)) * records.itemsize
        for band in np.flatnonzero(np.diff(edges)):
            start, stop = edges[band : band + 2].tolist()
            self._stretches[band].append((self._file.tell() + start, stop - start))
        self._file.write(records.view(np.uint8).data)

    def bands(self) -> Iterator[tuple[int, Iterator[tuple[Array, Array]]]]:
        """The first cell of each band that has terms; and its terms, with their cells within it."""
        for band, stretches in enumerate(self._stretches):
            if stretches:
                yield band * BAND, self._read(stretches)

    def _read(self, stretches: list[tuple[int, int]]) -> Iterator[tuple[Array, Array]]:
        held = bytearray()
        for k, (start, size) in enumerate(stretches, 1):
            self._file.seek(start)
            held += self._file.read(size)
            if len(held) >= BATCH * self._record.itemsize or k == len(stretches):
                records, held = np.frombuffer(held, self._record), bytearray()
                yield records["value"].copy().view(self._dtype), records["cell"].copy()


@contextmanager
def spool(dtype: np.dtype[Any], cells: int) -> Iterator[Spool]:
    try:
        with SpooledTemporaryFile(IN_MEMORY) as file:
            yield Spool(file, dtype, cells)
    except OSError as error:
        raise MachineError(
            f"An exact answer of {cells:,} cells keeps its terms in {gettempdir()}: "
            f"{error.strerror}. Free some room there, or set TMPDIR."
        ) from error
