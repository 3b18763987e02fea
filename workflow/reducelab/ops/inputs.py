"""The input of one reduction: a small description from which the arrays can always be made."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np
import xxhash

from reducelab.data.datafile import MAX_N, DataFile
from reducelab.data.datasets import applies, generate
from reducelab.data.readers import read_array
from reducelab.data.skews import INDEX_DTYPES, SKEWS
from reducelab.data.span import CHUNK, Chunk, Span
from reducelab.errors import UserError
from reducelab.numerics.dtypes import DTYPES, Array
from reducelab.ops import OPS
from reducelab.ops.problem import Problem

MAX_THREADS = 8


@dataclass(frozen=True)
class Input:
    """What to reduce. The fields alone decide every bit of a generated input.

    A scatter-add with no skew has uniform indices, and with no index dtype has int32 ones.
    """

    op: str
    dataset: str | DataFile
    dtype: str
    n: int
    bins: int | None = None
    skew: str | None = None
    index_dtype: str | None = None
    seed: int = 0
    extents: tuple[int, ...] | None = None
    axis: int | None = None
    width: int | None = None
    index_file: DataFile | None = None  # in place of a skew, whatever the values are

    def __post_init__(self) -> None:
        _check_choice("operation", self.op, OPS)
        _check_choice("dtype", self.dtype, DTYPES)
        _check_choice("skew", self.skew, SKEWS)
        _check_choice("index dtype", self.index_dtype, INDEX_DTYPES)
        if not 0 <= self.n <= MAX_N:
            raise UserError(f"n must be from 0 to {MAX_N:,}, not {self.n:,}")
        OPS[self.op].check(self.problem)
        if self.seed < 0:
            raise UserError(f"the seed must be 0 or more, not {self.seed}")
        if isinstance(self.dataset, str) and not applies(self.dataset, self.dtype):
            raise UserError(f"dataset {self.dataset!r} cannot be made in {self.dtype}")

    @property
    def label(self) -> str:
        """The dataset's name for tables."""
        return self.dataset if isinstance(self.dataset, str) else self.dataset.label

    @property
    def problem(self) -> Problem:
        layout = {name: getattr(self, name) for name in ("extents", "axis", "width")}
        return Problem(self.op, self.dtype, self.n, self.bins, self.index_dtype, **layout)

    @property
    def files(self) -> dict[str, DataFile]:
        """The arrays that come from files, by role. With no file for y, it is x again."""
        files = {"index": self.index_file}
        if isinstance(file := self.dataset, DataFile):
            files = {"x": file, "y": file.y or file, "index": self.index_file or file.index}
        return {role: each for role in self.dtypes if (each := files.get(role))}

    def axes(self) -> dict[str, Any]:
        """Its columns in the tables, apart from the dataset's label."""
        columns = dict(vars(self))
        extents, index = columns.pop("extents"), columns.pop("index_file")
        del columns["dataset"], columns["seed"]
        return columns | {
            "input_shape": extents and ",".join(map(str, extents)),
            "skew": index.label if index else self.skew,
        }

    @property
    def dtypes(self) -> dict[str, str]:
        """The dtype of each array, by its role."""
        return {role: dtype.name for role, dtype in self.problem.input_dtypes().items()}

    @property
    def nbytes(self) -> int:
        return self.problem.nbytes

    def chunks(self) -> Iterator[Chunk]:
        """The arrays in consecutive, contiguous pieces; none when n is 0. Do not write to them."""
        op, problem, stored = OPS[self.op], self.problem, self._stored()
        dtypes, lines = problem.input_dtypes(), op.lines(problem)
        step = CHUNK + -CHUNK % op.row_length(problem)

        def make(start: int) -> Chunk:
            stop = min(start + step, self.n)
            span = Span(start, stop, self.n, self.dtype, op.factors, self.seed, lines)
            chunk = {} if stored.keys() >= set(op.indices) else op.make_indices(self, span)
            for role, array in stored.items():
                piece = array[problem.position(role, start) : problem.position(role, stop)]
                chunk[role] = np.require(piece, dtypes[role], ["C", "A", "E"])
            if isinstance(self.dataset, DataFile):
                return chunk
            if op.batched:
                blank = {"x": np.broadcast_to(0, span.size), **chunk}
                span = replace(span, outputs=partial(op.targets, problem, start, blank))
            return generate(self.dataset, span) | chunk

        return _make_ahead(make, range(0, self.n, step))

    def arrays(self) -> Chunk:
        """The whole arrays, as new copies."""
        problem = self.problem
        whole = {r: np.empty(problem.length(r), t) for r, t in problem.input_dtypes().items()}
        done = dict.fromkeys(whole, 0)
        for chunk in self.chunks():
            for role, piece in chunk.items():
                whole[role][done[role] :][: piece.size] = piece
                done[role] += piece.size
        return whole

    def _stored(self) -> Chunk:
        factors, read = OPS[self.op].factors, cache(read_array)
        return {
            role: self._checked(read(file), file, role, self.dtype if role in factors else None)
            for role, file in self.files.items()
        }

    def _checked(self, array: Array, file: DataFile, role: str, dtype: str | None) -> Array:
        if array.size != self.problem.length(role) or dtype not in (None, array.dtype.name):
            raise UserError(
                f"{file.path} now holds {array.size:,} values of {array.dtype.name}, which is not "
                "what was planned. If it has changed, run again."
            )
        return array


class InputHash:
    """A fingerprint of an input's roles, dtypes and bits, however it is cut into chunks."""

    def __init__(self) -> None:
        self._streams: dict[str, xxhash.xxh3_64] = {}

    def update(self, chunk: Mapping[str, Array]) -> None:
        for role, array in chunk.items():
            if array.size:
                stream = self._streams.setdefault(f"{role} {array.dtype.name}", xxhash.xxh3_64())
                stream.update(np.ascontiguousarray(array).view(np.uint8).data)

    def hexdigest(self) -> str:
        parts = sorted(f"{name} {stream.hexdigest()}" for name, stream in self._streams.items())
        return xxhash.xxh3_64_hexdigest("\n".join(parts).encode())


def _check_choice(what: str, value: str | None, choices: Iterable[str]) -> None:
    if value is not None and value not in choices:
        raise UserError(f"unknown {what} {value!r}; choose from {', '.join(choices)}")


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _make_ahead(make: Callable[[int], Chunk], starts: range) -> Iterator[Chunk]:
    """Like map, on threads, but never more than one chunk a thread ahead of the reader."""
    threads = min(_usable_cores(), MAX_THREADS, len(starts))
    if threads <= 1:
        yield from map(make, starts)
        return
    with ThreadPoolExecutor(threads) as pool:
        pending: deque[Future[Chunk]] = deque()
        for start in starts:
            pending.append(pool.submit(make, start))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
