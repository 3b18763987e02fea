"""Running `exact` on the host's own memory, through its C build."""

import ctypes
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache, lru_cache
from typing import Any

import numpy as np

from reducelab.api.arrangement import Arrangement, arrange
from reducelab.api.prepared_launches import PreparedLaunches, prepare_launches
from reducelab.api.reduction import Reduction
from reducelab.api.views import View
from reducelab.backends.host.device import check_room, load_function
from reducelab.catalogue.exact.layout import Layout, ViewProblem
from reducelab.catalogue.launch import Launch, Limits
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


def _load(launch: Launch) -> Any:
    """Addresses and counts are all passed as 64-bit words."""
    function = load_function(launch)
    function.argtypes = [ctypes.c_void_p] * len(launch.args)
    return function


@cache
def _function(kernel: str, count: int, op: str, dtype: str, result: str, mean: bool) -> Any:
    """Of `count` arguments, from the one build that serves every layout."""
    problem = ViewProblem(op, dtype, 0, result_dtype=result, layout=Layout(mean=mean))
    (launch,) = plan_launch(builtin(op, "exact")["host"], problem, LIMITS).launches
    return _load(replace(launch, kernel=kernel, args=("",) * count))


@lru_cache(maxsize=4096)
def _prepared(r: Reduction, in_place: bool, *arrays: Any) -> tuple[Arrangement, Any, bytes]:
    arrangement = arrange(r, *(View(0, *each) for each in arrays), in_place=in_place)
    if r.bins is not None:
        return (
            arrangement,
            prepare_launches(r, arrangement.problem, "host", LIMITS, None, _load),
            b"",
        )
    function = _function("exact_enclose", len(arrays) + 3, r.op, r.dtype, r.result_dtype, r.mean)
    return arrangement, function, arrangement.problem.layout.struct().tobytes()


def reduce(reduction: Reduction, arrays: Sequence[Array]) -> Array:
    inputs = arrays[:2]
    in_place = all([a.flags.aligned and a.dtype.isnative for a in inputs])  # noqa: C419
    shapes = [(a.itemsize, a.shape, a.strides) for a in inputs]
    (problem, operands), prepared, layout = _prepared(reduction, in_place, *shapes)
    addresses, copies = [], []
    for array, (offset, copy) in zip(inputs, operands, strict=True):
        if copy and layout and problem.cells == 1:
            return _in_pieces(reduction, inputs)
        if copy:
            view = np.lib.stride_tricks.as_strided(array, copy.shape, copy.strides)
            check_memory(copy.nbytes)
            copies.append(array := view.astype(array.dtype.newbyteorder("="), order="C"))
        addresses.append(array.ctypes.data + offset)
    if not layout:
        return _into_bins(reduction, prepared, addresses, arrays)
    out = np.empty(reduction.out_shape, DTYPES[reduction.result_dtype])
    check_memory(out.nbytes)
    prepared(*addresses, layout, LIMITS.units, out.ctypes.data)
    return out


def check_memory(nbytes: int) -> None:
    """The system gives memory only as it is touched, and kills the process if there is none."""
    if nbytes > SURELY_FREE_BYTES:
        check_room(nbytes)


def _into_bins(
    reduction: Reduction, prepared: PreparedLaunches, addresses: list[int], arrays: Sequence[Array]
) -> Array:
    making = reduction.grouping == "make"
    check_memory(prepared.scratch.nbytes + prepared.out_bytes)
    scratch = np.zeros(prepared.scratch.nbytes, np.uint8)
    out = (np.zeros if making else np.empty)(prepared.out_shape, prepared.out_dtype)
    places = {"out": out.ctypes.data, **dict(zip(prepared.roles, addresses, strict=True))}
    for arena, array in (
        (prepared.scratch, scratch),
        (prepared.grouping, out if making else arrays[-1]),
    ):
        start = array.ctypes.data
        places |= {name: start + offset for name, (offset, _) in arena.parts.items()}
    for function, launch in prepared.steps:
        function(*[places[a] if type(a) is str else a.item() for a in launch.args])  # type: ignore[union-attr]
        if "bad_index" in places and ctypes.c_uint32.from_address(places["bad_index"]):
            raise reduction.bad_index()
    return out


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
    # As integers, since the iterator does not know bfloat16.
    words = [a.view(f"{a.dtype.byteorder.strip('|')}u{a.itemsize}") for a in arrays]
    pieces: Any = np.nditer(  # type: ignore[call-overload]  # the stubs misspell "contig"
        [a.reshape(r.shape) if a.size == r.terms else a for a in words],
        ["external_loop", "buffered", "grow_inner", "zerosize_ok"],
        [["readonly", "contig", "aligned", "nbo"]] * len(words),
        casting="equiv",
        buffersize=PIECE,
    )
    return pieces if len(arrays) > 1 else ([piece] for piece in pieces)
