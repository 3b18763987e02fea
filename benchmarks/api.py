"""The time of one call of the Python API, beside the array library's own inexact call.

    python benchmarks/api.py numpy torch-cpu jax pyopencl cupy torch-cuda
    python benchmarks/api.py torch-cuda --sizes 1000 --profile

Each figure is the best of five batches of warm calls, with one wait for the device a batch.
"""

import argparse
import cProfile
import itertools
import pstats
import time
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from runpy import run_path
from typing import Any, NamedTuple

import numpy as np

import reducelab
from reducelab.layout import KERNELS

Call = Callable[[], object]
MOST_BINS, WIDTH = 1000, 20


class Library(NamedTuple):
    send: Callable[[Any], Any]  # a NumPy array
    scatter: Callable[[Any, Any, int], Any] | None  # its own sum of rows into bins
    wait: Callable[[Any], object]  # for a result


def library(name: str) -> Library:
    if name.startswith("torch"):
        import torch

        place = name.removeprefix("torch-")
        return Library(
            lambda array: torch.from_numpy(array).to(place),
            lambda x, index, bins: x.new_zeros(bins, *x.shape[1:]).index_add_(0, index, x),
            lambda _: getattr(torch, place).synchronize(),
        )
    if name == "jax":
        import jax

        jax.config.update("jax_enable_x64", True)
        scatter = jax.jit(jax.ops.segment_sum, static_argnums=2)
        return Library(jax.numpy.asarray, scatter, jax.block_until_ready)
    if name == "pyopencl":
        import pyopencl as cl
        import pyopencl.array as cla

        queue = cl.CommandQueue(cl.create_some_context(interactive=False))
        return Library(lambda array: cla.to_device(queue, array), None, lambda _: queue.finish())
    xp = __import__(name)
    return Library(
        xp.asarray,
        lambda x, index, bins: xp.add.at(xp.zeros((bins, *x.shape[1:]), x.dtype), index, x),
        lambda _: name == "cupy" and xp.cuda.Device().synchronize(),
    )


def microseconds(call: Call, wait: Callable[[Any], object]) -> float:
    def batch(calls: int) -> float:
        began = time.perf_counter()
        for _ in range(calls):
            result = call()
        wait(result)
        return (time.perf_counter() - began) / calls

    batch(2)
    calls = max(1, min(200, int(0.02 / batch(1))))
    return 1e6 * min(batch(calls) for _ in range(5))


def cases(name: str, own: Library, dtype: str, n: int) -> Iterator[tuple[str, Call, Call]]:
    rng, bins = np.random.default_rng(0), min(n, MOST_BINS)
    x, y = (own.send(rng.standard_normal(n, dtype)) for _ in range(2))
    if name == "pyopencl":  # which has nothing else to compare with
        from pyopencl import array as cla

        yield "sum", lambda: reducelab.sum(x), lambda: cla.sum(x)
        yield "dot", lambda: reducelab.dot(x, y), lambda: cla.dot(x, y)
        return
    rows, view, index = x.reshape(-1, WIDTH), x[::2], own.send(rng.integers(bins, size=n))
    yield "sum", lambda: reducelab.sum(x), x.sum
    if (name, dtype) == ("numpy", "float64") and find_spec("xsum"):
        xsum = run_path(str(KERNELS / "sum" / "xsum" / "kernel.py"))["reduce"]
        yield "beside xsum", lambda: reducelab.sum(x), lambda: xsum(x)
    if name != "jax":  # which compiles for each length
        longer = own.send(np.ones(n + 1100, dtype))
        ours, theirs = (itertools.cycle([longer[: n + k] for k in range(1100)]) for _ in range(2))
        yield "sum, new length", lambda: reducelab.sum(next(ours)), lambda: next(theirs).sum()
    yield "sum of x[::2]", lambda: reducelab.sum(view), view.sum
    yield "sum of rows", lambda: reducelab.sum(rows, 1), lambda: rows.sum(1)
    yield "mean of columns", lambda: reducelab.mean(rows, 0), lambda: rows.mean(0)
    yield "dot", lambda: reducelab.dot(x, y), lambda: x @ y
    yield (
        "scatter_add",
        lambda: reducelab.scatter_add(x, index, bins),
        lambda: own.scatter(x, index, bins),
    )
    listed = index[: n // WIDTH]
    for label, each in (
        ("segment_sum", listed),
        ("with Segments", reducelab.Segments(listed, bins)),
    ):
        yield (
            label,
            lambda i=each: reducelab.segment_sum(rows, i, bins),
            lambda: own.scatter(rows, listed, bins),
        )
    pairs = own.send(rng.standard_normal(n, dtype).view(np.result_type(dtype, 1j)))
    yield "complex sum", lambda: reducelab.sum(pairs), pairs.sum
    counts = own.send(rng.integers(bins, size=n, dtype=dtype.replace("float", "int")))
    yield "integer sum", lambda: reducelab.sum(counts), counts.sum
    if name.startswith("torch"):
        leaf = x.clone().requires_grad_()
        yield "sum, with grad", lambda: reducelab.sum(leaf), leaf.sum
        yield "and backward", lambda: reducelab.sum(leaf).backward(), lambda: leaf.sum().backward()


def profile(call: Call) -> None:
    with cProfile.Profile() as profiler:
        for _ in range(1000):
            call()
    pstats.Stats(profiler).strip_dirs().sort_stats("tottime").print_stats(12)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("libraries", nargs="*", default=["numpy"])
    parser.add_argument("--sizes", nargs="+", type=int, default=[100, 10**5, 2 * 10**7])
    parser.add_argument("--dtypes", nargs="+", default=["float32"])
    parser.add_argument("--profile", action="store_true", help="of 1,000 sums, and 1,000 scatters")
    args = parser.parse_args()
    print(
        f"{'library':<11}{'dtype':<9}{'n':>11}  {'call':<16}{'exact us':>10}{'own us':>10}  ratio"
    )
    for name, dtype, n in itertools.product(args.libraries, args.dtypes, args.sizes):
        own = library(name)
        for label, *calls in cases(name, own, dtype, n):
            ours, theirs = (microseconds(call, own.wait) for call in calls)
            figures = f"{ours:>10.1f}{theirs:>10.1f}{ours / theirs:>7.2f}"
            print(f"{name:<11}{dtype:<9}{n:>11,}  {label:<16}{figures}", flush=True)
            if args.profile and label in ("sum", "scatter_add") and n == args.sizes[0]:
                profile(calls[0])


if __name__ == "__main__":
    main()
