"""Running `exact` on the host's own memory, in the calling thread, through its C build."""

import ctypes
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from reducelab.api.libraries import bad_index, exact
from reducelab.api.prepared_launches import PreparedLaunches, prepare_launches
from reducelab.backends.host.device import check_room, load_function
from reducelab.catalogue.launch import Launch, Limits
from reducelab.catalogue.plan_launch import plan_launch
from reducelab.numerics.dtypes import DTYPES, Array
from reducelab.ops.problem import Problem

ONE_CORE = Limits(cpu=True, units=1, max_block=1, local_bytes=0)
PIECE = 2**17  # elements of a view that are gathered at a time
SURELY_FREE_BYTES = 2**24  # asking the system takes longer than a small call


def _load(launch: Launch) -> Any:
    function = load_function(launch)
    function.argtypes = [
        ctypes.c_void_p if isinstance(arg, str) else type(np.ctypeslib.as_ctypes(np.array(arg)))
        for arg in launch.args
    ]
    return function


@lru_cache(maxsize=4096)
def _prepared(
    op: str, dtype: str, bins: int | None, index: str | None, result: str | None
) -> tuple[PreparedLaunches, tuple[int, ...]]:
    """And the result's shape. They serve every length: the first launch takes the inputs and n,
    and adds to the totals."""
    problem = Problem(op, dtype, 0, bins, index, result)
    return prepare_launches(
        plan_launch(exact(problem, "host"), problem, ONE_CORE), _load
    ), problem.shape


def reduce(problem: Problem, arrays: Sequence[Array]) -> Array:
    p = problem
    prepared, shape = _prepared(p.op, p.dtype, p.bins, p.index_dtype, p.result_dtype)
    if prepared.scratch_bytes > SURELY_FREE_BYTES:
        check_room(prepared.scratch_bytes)
    scratch = np.zeros(prepared.scratch_bytes, np.uint8)
    out = np.empty(shape, DTYPES[p.result_dtype or p.dtype])
    start = scratch.ctypes.data
    places = {name: start + offset for name, offset in prepared.offsets.items()}
    places["out"] = out.ctypes.data

    def values(args: Sequence[Any]) -> list[Any]:
        return [places[arg] if type(arg) is str else arg for arg in args]

    (add, first), (finish, last) = prepared.steps
    rest = values(first.args[len(arrays) + 1 :])
    for piece in _pieces(arrays):
        add(*[each.ctypes.data for each in piece], piece[0].size, *rest)
    if "bad_index" in places and ctypes.c_uint32.from_address(places["bad_index"]):
        raise bad_index(problem)
    finish(*values(last.args))
    return out


def _pieces(arrays: Sequence[Array]) -> Iterable[Sequence[Array]]:
    """Stretches of consecutive, aligned, native elements, which are copies only where need be."""
    if all(a.flags.c_contiguous and a.flags.aligned and a.dtype.isnative for a in arrays):
        return [arrays]
    # As integers, since the iterator does not know bfloat16.
    words = [a.squeeze().view(f"{a.dtype.byteorder.strip('|')}u{a.itemsize}") for a in arrays]
    pieces: Any = np.nditer(  # type: ignore[call-overload]  # the stubs misspell "contig"
        words,
        ["external_loop", "buffered", "grow_inner", "zerosize_ok"],
        [["readonly", "contig", "aligned", "nbo"]] * len(words),
        casting="equiv",
        buffersize=PIECE,
    )
    return pieces if len(arrays) > 1 else ([piece] for piece in pieces)
