"""The exact functions on a GPU, beside torch's and CuPy's inexact ones, in many shapes.

    python benchmarks/shapes.py [--compile] [SECTION] [--data normal ...] [--dtypes float32 ...]

A figure is the median device time in microseconds of a whole call through the Python API, with a
cold cache, and each line starts with the ratio of the first to the fastest peer's. A call that
checks an index also waits for the device, so there the first figure is of its kernels alone.
`--compile` adds torch.compile to the peers, which takes seconds for each shape.
"""

import argparse
import math
import statistics
from collections.abc import Callable, Iterator
from functools import cache, partial
from importlib import import_module
from typing import Any

import cupy
import torch

import reducelab
from reducelab.backends import list_devices, open_device
from reducelab.backends.operation import Request, kernel_operation
from reducelab.catalogue.variants import builtin
from reducelab.ops.problem import Problem

Call = Callable[[], object]
Case = tuple[str, dict[str, Call]]

ROWS = [(64, 4096), (16384, 4096), (2048, 50304), (2**19, 128), (256, 2**18)]
ROWS += [(3001, 50257), (300_007, 197), (5, 10_000_019), (40_000, 1000), (777, 1536)]
OTHERS = [((2**22, 16), 1), ((16384, 4096), 0), ((2**19, 128), 0), ((512, 2**17), 0)]
OTHERS += [((10**7, 3), 1), ((10**7, 3), 0), ((10**6, 50), 1), ((9973, 5003), 0)]
OTHERS += [((128, 512, 768), 1), ((8, 2**22), 0), ((1000, 1000), 0), ((64, 256, 56, 56), (0, 2, 3))]
SEGMENTS = [(1_166_243, 128, 169_343), (10**7, 32, 200_000), (65_536, 768, 50_257)]
SEGMENTS += [(4 * 10**6, 64, 10_000), (10**7, 4, 10**6), (500_000, 100, 70_001), (32_768, 2048, 8)]
SCATTERS = [(10**5, 1000), (10**6, 10**5), (10**6, 10**7), (3 * 10**7, 20_000)]
SCATTERS += [(3 * 10**7, 2 * 10**6), (3000, 50_000), (5 * 10**6, 3 * 10**6), (2**26, 2**20)]


class Stopwatch:
    def __init__(self) -> None:
        self.other_data = torch.ones(2**25, device="cuda")

    def __call__(self, call: Call, samples: int = 7) -> float:
        call()
        times: list[float] = []
        while len(times) < samples and sum(times) < 50_000:
            start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
            self.other_data.sum()
            torch.cuda._sleep(600_000)  # while the host queues the call
            start.record()
            call()
            stop.record()
            stop.synchronize()
            times.append(1e3 * start.elapsed_time(stop))
        return statistics.median(times)


def values(data: str, dtype: Any, *shape: int) -> Any:
    """`wide` has exponents from the whole range, less room for the total."""
    x = torch.randn(shape, device="cuda", dtype=torch.promote_types(dtype, torch.float32))
    if data == "wide":
        top = math.log2(torch.finfo(dtype).max)
        x *= torch.rand_like(x).mul_(2 * top - 22).sub_(top - 2).exp2_()
    return x.to(dtype)


def index_of(skew: str, rows: int, bins: int) -> Any:
    share = torch.rand(rows, device="cuda", dtype=torch.float64)
    return (
        (share * bins if skew == "uniform" else (bins + 1) ** share - 1).long().clamp(0, bins - 1)
    )


def deterministic(call: Call) -> None:
    torch.use_deterministic_algorithms(True)
    call()
    torch.use_deterministic_algorithms(False)


def compiled(function: Callable[..., Any], *args: Any) -> dict[str, Call]:
    return {"compiled": partial(torch.compile(function, dynamic=False), *args)}


def along_axes(shapes: list[Any], data: str, dtype: Any, compile: bool) -> Iterator[Case]:
    for shape, axis in shapes:
        x = values(data, dtype, *shape)
        calls = {"exact": partial(reducelab.sum, x, axis), "torch": partial(x.sum, axis)}
        if dtype != torch.bfloat16:
            calls["cupy"] = partial(cupy.from_dlpack(x).sum, axis)
        yield f"{shape} axis {axis}", calls | (compiled(torch.sum, x, axis) if compile else {})


def index_add(x: Any, index: Any, bins: int) -> Any:
    return x.new_zeros(bins, *x.shape[1:]).index_add_(0, index, x)


def scatter_add(x: Any, index: Any, bins: int) -> Any:
    return x.new_zeros(bins, x.shape[1]).scatter_add_(0, index[:, None].expand_as(x), x)


@cache
def gpu() -> Any:
    return open_device(list_devices("cuda")[0])


def kernels(x: Any, index: Any, bins: int) -> Call:
    op, width = ("segment_sum", x.shape[1]) if x.dim() > 1 else ("scatter", None)
    dtype = str(x.dtype).removeprefix("torch.")
    problem = Problem(op, dtype, x.numel(), bins, "int64", width=width)
    inputs = {"x": cupy.from_dlpack(x.view(torch.uint8)), "index": cupy.from_dlpack(index)}
    return kernel_operation(Request(gpu(), builtin(op, "exact")["cuda"], problem, inputs)).enqueue


def into_bins(shapes: list[Any], data: str, dtype: Any, compile: bool) -> Iterator[Case]:
    for *shape, bins in shapes:
        x = values(data, dtype, *shape)
        for skew in ("uniform", "zipf"):
            args = x, index_of(skew, shape[0], bins), bins
            exact = reducelab.segment_sum if x.dim() > 1 else reducelab.scatter_add
            calls: dict[str, Call] = {
                "exact": kernels(*args),
                "exact, waiting": partial(exact, *args),
            }
            if x.dim() > 1:
                calls["exact, grouped"] = partial(exact, x, reducelab.Segments(*args[1:]))
                calls["scatter_add_"] = partial(scatter_add, *args)
                calls |= compiled(index_add, *args) if compile else {}
            if skew == "uniform" or dtype != torch.bfloat16:  # its retry loops would take minutes
                calls["index_add_"] = partial(index_add, *args)
            else:
                calls.pop("scatter_add_", None)
            calls["deterministic"] = partial(deterministic, partial(index_add, *args))
            yield f"{tuple(shape)} into {bins} {skew}", calls


def whole(data: str, dtype: Any, compile: bool) -> Iterator[Case]:
    for n in (2**10, 2**12, 2**13, 2**14, 2**16, 2**20, 2**24, 2**27):
        x, y = values(data, dtype, n), values("normal", dtype, n)
        peer = x.sum if dtype == torch.bfloat16 else cupy.from_dlpack(x).sum
        yield f"sum {n}", {"exact": partial(reducelab.sum, x), "torch": x.sum, "cub": peer}
        yield f"mean {n}", {"exact": partial(reducelab.mean, x), "torch": x.mean}
        yield f"dot {n}", {"exact": partial(reducelab.dot, x, y), "cublas": partial(x.dot, y)}
    table = x.view(-1, 1024)
    for name, view in {"[::2]": x[::2], "[:, :999]": table[:, :999], "[:, 3]": table[:, 3]}.items():
        yield f"sum {name}", {"exact": partial(reducelab.sum, view), "torch": view.sum}


def fallback(data: str, dtype: Any, compile: bool) -> Iterator[Case]:
    """Terms of three far-apart sizes that all cancel, so that no enclosure settles an output."""
    for shape, axis in [*((shape, 1) for shape in ROWS[:5]), *OTHERS[:4]]:
        x = values("normal", dtype, *shape)
        half = x.narrow(axis, 0, shape[axis] // 2)
        half = half * (45.0 * torch.randint_like(half, -1, 2)).exp2()
        hard = torch.cat([half, -half.flip(axis)], axis)
        calls = {
            "exact": partial(reducelab.sum, hard, axis),
            "normal": partial(reducelab.sum, x, axis),
        }
        yield f"{shape} axis {axis}", calls
    for rows, width, bins in SEGMENTS[:4]:
        x, index = values("normal", dtype, rows, width), index_of("zipf", rows, bins)
        hard = torch.full_like(x, math.inf)
        calls = {"exact": partial(reducelab.segment_sum, hard, index, bins)}
        yield (
            f"{rows, width} into {bins}",
            calls | {"normal": partial(reducelab.segment_sum, x, index, bins)},
        )


SECTIONS: dict[str, Callable[[str, Any, bool], Iterator[Case]]] = {
    "rows": partial(along_axes, [(shape, 1) for shape in ROWS]),
    "others": partial(along_axes, OTHERS),
    "segments": partial(into_bins, SEGMENTS),
    "scatter": partial(into_bins, SCATTERS),
    "whole": whole,
    "fallback": fallback,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", default=list(SECTIONS))
    parser.add_argument("--data", nargs="+", default=["normal", "wide"])
    parser.add_argument("--dtypes", nargs="+", default=["float32", "bfloat16", "float64"])
    parser.add_argument("--compile", action="store_true")
    args, time = parser.parse_args(), Stopwatch()
    if args.compile:
        import_module("torch._dynamo").config.recompile_limit = 1000  # once for each shape
    print(torch.cuda.get_device_name())
    for section in args.sections:
        for data in args.data[: 1 if section == "fallback" else None]:
            for dtype in args.dtypes:
                print(f"## {section}, {data}, {dtype}")
                for name, calls in SECTIONS[section](data, getattr(torch, dtype), args.compile):
                    times = {label: time(call) for label, call in calls.items()}
                    best = min(t for label, t in times.items() if not label.startswith("exact"))
                    figures = "; ".join(f"{label} {t:.1f}" for label, t in times.items())
                    print(f"{name:<40} {times['exact'] / best:5.2f}  {figures}", flush=True)


if __name__ == "__main__":
    main()
