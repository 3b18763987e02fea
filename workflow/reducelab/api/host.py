"""Running `exact` on the host's own memory, through its C build."""

import ctypes
import math
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache, partial
from operator import add
from typing import Any

import numpy as np

from reducelab.api.calls import HOST, MUST_COPY, Call, Described, call_for
from reducelab.api.frames import Frame, names_of
from reducelab.api.libraries import DTYPE_NAMES
from reducelab.api.prepared_launches import prepare_launches
from reducelab.api.reduction import TYPES, Reduction, Shape, bad_index
from reducelab.backends.host.device import check_room, load_function
from reducelab.catalogue.exact.layout import Layout, ViewProblem
from reducelab.catalogue.launch import Build, Launch, Limits
from reducelab.catalogue.plan_launch import plan_launch
from reducelab.catalogue.variants import builtin
from reducelab.numerics.dtypes import DTYPES, Array

PIECE = 2**17  # elements of a view that are gathered at a time
SURELY_FREE_BYTES = 2**24  # asking the system takes longer than a small call
TOTAL_CELLS = 136  # enough for a long integer of any type


def _threads() -> int:
    """All the cores that the process may use, unless OpenMP's usual variable says fewer."""
    cores, asked = len(os.sched_getaffinity(0)), os.environ.get("OMP_NUM_THREADS", "")
    return min(cores, int(asked)) if asked.isdigit() and int(asked) else cores


LIMITS = Limits(cpu=True, units=_threads(), max_block=1, local_bytes=0)
_word_at = ctypes.c_size_t.from_address


@cache
def _load(build: Build, kernel: str) -> Any:
    return load_function(Launch(build, kernel, (1,), (1,), ()))


@cache
def _function(kernel: str, count: int, op: str, dtype: str, result: str, mean: bool) -> Any:
    """Of `count` addresses and counts, from the one build that serves every layout."""
    problem = ViewProblem(op, dtype, 0, result_dtype=result, layout=Layout(mean=mean))
    (launch,) = plan_launch(builtin(op, "exact")["host"], problem, LIMITS).launches
    function = load_function(replace(launch, kernel=kernel))
    function.argtypes = [ctypes.c_void_p] * count
    return function


class Launches:
    """Of one plan."""

    def __init__(self, _: object, reduction: Reduction, problem: ViewProblem) -> None:
        self.prepared = prepared = prepare_launches(reduction, problem, "host", LIMITS, None)
        self._scratch = {name: offset for name, (offset, _) in prepared.scratch.parts.items()}
        self._grouping = [offset for offset, _ in prepared.grouping.parts.values()]
        self._idle = [self._bound()]

    def _bound(self) -> tuple[Frame, list[Callable[[], object]]]:
        frame = Frame(names_of(self.prepared))

        def argument(arg: Any) -> ctypes.c_void_p:
            is_layout = isinstance(arg, str) and arg == "layout"
            return ctypes.c_void_p(frame.address(arg)) if is_layout else frame.word(arg)

        return frame, [
            partial(_load(launch.build, launch.kernel), *map(argument, launch.args))
            for launch in self.prepared.launches
        ]

    def check_memory(self, shape: Shape, itemsize: int) -> None:
        check_memory(self.prepared.scratch.nbytes + math.prod(shape) * itemsize)

    def run(self, call: Call, addresses: Sequence[int], out: int, sizes: Shape) -> None:
        words, flag = [out, *map(add, addresses, call.shifts)], None
        if self._scratch:
            scratch = np.zeros(self.prepared.scratch.nbytes, np.uint8)
            start = _address(scratch)
            words += map(start.__add__, self._scratch.values())
            if "bad_index" in self._scratch:
                flag = ctypes.c_uint32.from_address(start + self._scratch["bad_index"])
        if self._grouping:
            if self.prepared.out_shape:
                ctypes.memset(out, 0, self.prepared.grouping.nbytes)
            words += map((addresses[2] if addresses[2:] else out).__add__, self._grouping)
        try:
            bound = frame, steps = self._idle.pop()
        except IndexError:  # another thread has it
            bound = frame, steps = self._bound()
        frame.fill(*words, *sizes)
        for step in steps:
            if not flag:
                step()
        self._idle.append(bound)
        if flag:
            raise bad_index(sizes[1])


def describe(array: Array) -> Described:
    dtype, flags = array.dtype, array.flags
    start = 0 if flags.aligned and dtype.isnative else MUST_COPY
    strides = None if flags.c_contiguous else array.strides
    return (HOST, DTYPE_NAMES.get(dtype) or dtype.name, start, strides), array.shape


def _address(array: Array) -> int:
    """NumPy's C interface has it as an array's first field. `array.ctypes` takes a microsecond."""
    return _word_at(id(array) + object.__basicsize__).value


def reduce(reduction: Reduction, arrays: Sequence[Array]) -> Array:
    call = call_for(Launches, reduction, [describe(array) for array in arrays[:2]])
    return run_on_arrays(call, arrays, *call.sizes(()))


def run_on_arrays(call: Call, arrays: Sequence[Array], shape: Shape, sizes: Shape) -> Array:
    if call.copies:
        r = call.reduction
        if r.bins is None and r.dtype in DTYPES and math.prod(shape) == 1:
            return _in_pieces(r, arrays)
        arrays = [*map(_gathered, arrays, call.copies), *arrays[2:]]
    dtype = TYPES[call.out_dtype]
    if shape:
        call.launches.check_memory(shape, dtype.itemsize)
    out = np.empty(shape, dtype)
    call.launches.run(call, [*map(_address, arrays)], _address(out), sizes)
    return out


def _gathered(array: Array, view: Any) -> Array:
    if not view:
        return array
    check_memory(view.nbytes)
    # As integers, since NumPy cannot restride bfloat16.
    words = _as_words(array.real if array.dtype.kind == "c" else array)
    strided = np.lib.stride_tricks.as_strided(words, view.shape, view.strides)
    return strided.astype(words.dtype.newbyteorder("="), order="C")


def _as_words(array: Array) -> Array:
    return array.view(f"{array.dtype.byteorder.strip('|')}u{array.itemsize}")


def check_memory(nbytes: int) -> None:
    """The system gives memory only as it is touched, and kills the process if there is none."""
    if nbytes > SURELY_FREE_BYTES:
        check_room(nbytes)


def _in_pieces(r: Reduction, arrays: Sequence[Array]) -> Array:
    """One total of arrays that the kernel cannot read where they lie, in bounded memory."""
    build = (r.op, r.dtype, r.result_dtype, r.mean)
    add, finish = (
        _function("exact_reduce", len(arrays) + 2, *build),
        _function("exact_finish", 3, *build),
    )
    total, out = np.zeros(TOTAL_CELLS, np.uint64), np.empty(r.out_shape, DTYPES[r.result_dtype])
    for piece in _pieces(r, arrays):
        add(*[each.ctypes.data for each in piece], piece[0].size, total.ctypes.data)
    finish(total.ctypes.data, r.terms, out.ctypes.data)
    return out


def _pieces(r: Reduction, arrays: Sequence[Array]) -> Iterable[Sequence[Array]]:
    """Stretches of consecutive, aligned, native elements."""
    words = [_as_words(array) for array in arrays]  # the iterator does not know bfloat16
    pieces: Any = np.nditer(  # type: ignore[call-overload]  # the stubs misspell "contig"
        [a.reshape(r.shape) if a.size == r.terms else a for a in words],
        ["external_loop", "buffered", "grow_inner", "zerosize_ok"],
        [["readonly", "contig", "aligned", "nbo"]] * len(words),
        casting="equiv",
        buffersize=PIECE,
    )
    return pieces if len(arrays) > 1 else ([piece] for piece in pieces)
