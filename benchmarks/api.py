"""The time of one call of the Python API, beside the array library's own inexact call.

    python benchmarks/api.py numpy torch-cpu cupy torch-cuda

Each figure is the best of five batches of warm calls, with one wait for the device a batch.
"""

import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import reducelab

Call = Callable[[], object]
BINS = 1000


def microseconds(call: Call, wait: Call) -> float:
    def batch(calls: int) -> float:
        began = time.perf_counter()
        for _ in range(calls):
            call()
        wait()
        return (time.perf_counter() - began) / calls

    batch(1)
    calls = max(1, min(1000, int(0.03 / batch(1))))
    return 1e6 * min(batch(calls) for _ in range(5))


def library(name: str) -> tuple[Callable[[Any], Any], Callable[[Any, Any], Any], Call]:
    """How to make its arrays, its own scatter-add, and how to wait for its device."""
    if name.startswith("torch"):
        import torch

        place = name.removeprefix("torch-")
        return (
            lambda array: torch.from_numpy(array).to(place),
            lambda x, index: x.new_zeros(BINS).index_add_(0, index, x),
            getattr(torch, place).synchronize,
        )
    xp = __import__(name)
    return (
        xp.asarray,
        lambda x, index: xp.add.at(xp.zeros(BINS, x.dtype), index, x),
        xp.cuda.Device().synchronize if name == "cupy" else lambda: None,
    )


def cases(x: Any, y: Any, index: Any, scatter: Any) -> Iterator[tuple[str, Call, Call]]:
    yield "sum", lambda: reducelab.sum(x), x.sum
    yield "sum of x[::2]", lambda: reducelab.sum(x[::2]), lambda: x[::2].sum()
    yield "dot", lambda: reducelab.dot(x, y), lambda: x @ y
    yield "scatter_add", lambda: reducelab.scatter_add(x, index, BINS), lambda: scatter(x, index)


def main(names: list[str]) -> None:
    rng = np.random.default_rng(0)
    print(
        f"{'library':<11}{'dtype':<9}{'n':>11}  {'call':<14}{'exact us':>10}{'own us':>10}  ratio"
    )
    for name in names:
        send, scatter, wait = library(name)
        for dtype in ("float32", "float64"):
            for n in (100, 10**5, 2 * 10**7):
                x, y = (send(rng.normal(size=n).astype(dtype)) for _ in range(2))
                for label, *calls in cases(x, y, send(rng.integers(BINS, size=n)), scatter):
                    ours, theirs = (microseconds(call, wait) for call in calls)
                    figures = f"{ours:>10.1f}{theirs:>10.1f}{ours / theirs:>7.2f}"
                    print(f"{name:<11}{dtype:<9}{n:>11,}  {label:<14}{figures}")


if __name__ == "__main__":
    main(sys.argv[1:] or ["numpy"])
