"""Cells on a CUDA GPU. Work on them goes to their library's current stream, and nothing waits."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import cupy
import numpy as np

from reducelab.api import cuda
from reducelab.api.calls import Described, view_of
from reducelab.api.frames import Frame
from reducelab.api.reduction import Reduction, Shape
from reducelab.api.totals.launches import plan_adding, plan_rounding
from reducelab.backends.cuda import lifetimes
from reducelab.backends.cuda.contexts import Visit
from reducelab.catalogue.launch import Launch
from reducelab.numerics.dtypes import DTYPES, Array


class _Ready:
    """Launches that need only their stream and their addresses."""

    def __init__(self, ordinal: int, launches: Iterable[Launch], *names: str) -> None:
        self._frame, self._lock = Frame(("stream", *names)), threading.Lock()
        self._steps = [cuda.bind(ordinal, launch, self._frame) for launch in launches]

    def run(self, stream: int, used: object, *addresses: int) -> None:
        """`used` is kept until they are done."""
        with self._lock:
            self._frame.fill(stream, *addresses)
            for step in self._steps:
                step()
        captured = lifetimes.capturing(stream)
        (lifetimes.keep_with_graph if captured else lifetimes.keep_until_done)(stream, used)


@lru_cache(maxsize=4096)
def _adding(ordinal: int, reduction: Reduction, described: Described) -> tuple[_Ready, int]:
    launches, copy_bytes = plan_adding(cuda.device_at(ordinal), reduction, view_of(described))
    return _Ready(ordinal, launches, "x", "totals", "copy"), copy_bytes


@lru_cache(maxsize=256)
def _rounding(ordinal: int, dtype: str, result: str, outputs: int, terms: int | None) -> _Ready:
    launch = plan_rounding(cuda.device_at(ordinal).info.limits, dtype, result, outputs, terms)
    return _Ready(ordinal, [launch], "totals", "out")


class Cuda(ABC):
    on_gpu = True

    def __init__(self, ordinal: int) -> None:
        self.ordinal = ordinal

    @abstractmethod
    def empty(self, shape: Shape, dtype: str) -> Any: ...

    @abstractmethod
    def address(self, array: Any) -> int: ...

    @abstractmethod
    def stream(self) -> int: ...

    def visit(self) -> Visit:
        return Visit(self.ordinal)

    def capturing(self) -> bool:
        return lifetimes.capturing(self.stream())

    def add(self, cells: Any, reduction: Reduction, x: Any, described: Described) -> None:
        ready, copy_bytes = _adding(self.ordinal, reduction, described)
        copy = self.empty((copy_bytes // 2,), "float16") if copy_bytes else cells
        addresses = self.address(x) & -16, self.address(cells), self.address(copy)
        ready.run(self.stream(), (cells, copy), *addresses)

    def round(self, cells: Any, dtype: str, result: str, shape: Shape, terms: int | None) -> Any:
        with self.visit():
            out = self.empty(shape, result)
            if outputs := cells.shape[1]:
                ready = _rounding(self.ordinal, dtype, result, outputs, terms)
                ready.run(self.stream(), (cells, out), self.address(cells), self.address(out))
        return out


class CupyCuda(Cuda):
    def empty(self, shape: Shape, dtype: str) -> Any:
        return cupy.ndarray(shape, DTYPES[dtype])

    def address(self, array: Any) -> int:
        return int(array.data.ptr)

    def stream(self) -> int:
        return int(cupy.cuda.get_current_stream().ptr)

    def zeros(self, shape: Shape) -> Any:
        with self.visit():
            return cupy.zeros(shape, np.int64)

    def take(self, array: Any) -> Any:
        with self.visit():
            return cupy.asarray(array, np.int64, "C")

    def fetch(self, cells: Any) -> Array:
        fetched: Array = cells.get()
        return fetched


class TorchCuda(Cuda):
    def __init__(self, ordinal: int) -> None:
        import torch

        super().__init__(ordinal)
        self.torch = torch

    def empty(self, shape: Shape, dtype: str) -> Any:
        return self.torch.empty(shape, dtype=getattr(self.torch, dtype), device=self.ordinal)

    def address(self, array: Any) -> int:
        return int(array.data_ptr())

    def stream(self) -> int:
        return int(self.torch._C._cuda_getCurrentRawStream(self.ordinal))

    def zeros(self, shape: Shape) -> Any:
        return self.torch.zeros(shape, dtype=self.torch.int64, device=self.ordinal)

    def take(self, array: Any) -> Any:
        return self.torch.as_tensor(array).to(self.ordinal, self.torch.int64).contiguous()

    def fetch(self, cells: Any) -> Array:
        fetched: Array = cells.cpu().numpy()
        return fetched


PLACES: dict[str, type[CupyCuda | TorchCuda]] = {"CuPy": CupyCuda, "torch": TorchCuda}
