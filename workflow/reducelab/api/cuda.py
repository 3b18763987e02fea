"""Running `exact` on raw CUDA pointers, on any stream, straight through the driver."""

from collections.abc import Callable, Mapping, Sequence
from ctypes import c_void_p
from functools import cache, partial
from operator import add

from cupy_backends.cuda.api.driver import ctxGetCurrent

from reducelab.api.calls import Call
from reducelab.api.cuda_scratch import IndexCheck, Scratch, clear
from reducelab.api.frames import Frame, names_of
from reducelab.api.prepared_launches import prepare_launches
from reducelab.api.reduction import Reduction, Shape, bad_index
from reducelab.api.views import gather
from reducelab.backends.cuda import lifetimes
from reducelab.backends.cuda.contexts import Visit, driver
from reducelab.backends.cuda.device import CudaDevice
from reducelab.backends.cuda.discovery import describe
from reducelab.catalogue.exact.layout import ViewProblem
from reducelab.catalogue.launch import Build, Launch, Local
from reducelab.catalogue.sources import read_source
from reducelab.layout import KERNELS

Step = Callable[[], None]


@cache
def device_at(ordinal: int) -> CudaDevice:
    info = describe(ordinal)
    if info.status != "ok":
        raise RuntimeError(info.reason)
    return CudaDevice(info)


def bind(ordinal: int, launch: Launch, frame: Frame) -> Step:
    """The launch, with whatever the frame will hold as its stream and its arguments."""
    with Visit(ordinal):
        function = c_void_p(device_at(ordinal).function(launch.build, launch.kernel).ptr)
    addresses = [frame.address(arg) for arg in launch.args if not isinstance(arg, Local)]
    shape = (*(*launch.grid, 1, 1)[:3], *(*launch.block, 1, 1)[:3], launch.local_bytes)
    pointers = (c_void_p * len(addresses))(*addresses)
    return partial(driver("cuLaunchKernel"), function, *shape, frame.word("stream"), pointers, None)


def launch_once(ordinal: int, stream: int, launch: Launch, places: Mapping[str, int]) -> None:
    """The GPU must be the current one."""
    frame = Frame(("stream", *places))
    frame.fill(stream, *places.values())
    bind(ordinal, launch, frame)()


@cache
def _stop_on_bad_index() -> Launch:
    source = read_source(KERNELS / "harness" / "check_index" / "check_index.cu")
    return Launch(Build(source, ("check_index",)), "check_index", (1,), (1,), ("bad_index",))


class Launches:
    """Of one plan on one GPU."""

    def __init__(self, ordinal: int, reduction: Reduction, problem: ViewProblem) -> None:
        with Visit(ordinal):
            device = device_at(ordinal)
            prepared = prepare_launches(reduction, problem, "cuda", device.info.limits, device)
            self._context = ctxGetCurrent()
        self.ordinal, self.prepared = ordinal, prepared
        self._bare = not prepared.scratch.parts and not prepared.grouping.parts
        self._scratch = [offset for offset, _ in prepared.scratch.parts.values()]
        self._grouping = [offset for offset, _ in prepared.grouping.parts.values()]
        self._names = ("stream", *names_of(prepared))
        self._flag = self._names.index("bad_index") if "bad_index" in self._names else None
        self._idle = [self._bound()]

    def _bound(self) -> tuple[Frame, list[Step]]:
        frame = Frame(self._names, self.prepared.word)
        return frame, [bind(self.ordinal, launch, frame) for launch in self.prepared.launches]

    def run(
        self,
        call: Call,
        stream: int,
        addresses: Sequence[int],
        out: int,
        sizes: Shape,
        make_room: Callable[[], object],
    ) -> None:
        """Queue the reduction of the arrays at `addresses` into the address `out`."""
        if ctxGetCurrent() != self._context:
            with Visit(self.ordinal):
                return self.run(call, stream, addresses, out, sizes, make_room)
        words = [stream, out, *map(add, addresses, call.shifts)]
        if self._bare and not call.copies:
            return self._start(words, sizes)
        scratch = Scratch(self.ordinal, stream, make_room)
        try:
            for k, view in enumerate(call.copies, 2):
                if view:
                    ends = {"source": words[k], "target": scratch.allocate(view.nbytes)}
                    launch = gather(view, device_at(self.ordinal).info.limits)
                    launch_once(self.ordinal, stream, launch, ends)
                    words[k] = ends["target"]
            if self._scratch:
                words += map(scratch.place(self.prepared.scratch).__add__, self._scratch)
            if self.prepared.out_shape:
                clear(stream, out, self.prepared.grouping.zeros)
            if self._grouping:
                words += map((addresses[2] if addresses[2:] else out).__add__, self._grouping)
            if self._flag is None:
                return self._start(words, sizes)
            return self._start_and_check(stream, words, sizes, self._flag)
        finally:
            scratch.release()

    def _start(self, words: list[int], sizes: Shape, check: IndexCheck | None = None) -> None:
        try:
            bound = frame, steps = self._idle.pop()
        except IndexError:  # another thread has it
            bound = frame, steps = self._bound()
        frame.fill(*words, *sizes)
        # Only the first launch tests the index, so the wait need not last for the others. But a
        # grouping must be whole before another stream uses it.
        last_awaited = check and steps[-1 if self.prepared.out_shape else 0]
        for step in steps:
            step()
            if check and step is last_awaited:
                check.mark(words[0])
        self._idle.append(bound)

    def _start_and_check(self, stream: int, words: list[int], sizes: Shape, flag: int) -> None:
        if lifetimes.capturing(stream):
            self._start(words, sizes)
            launch_once(self.ordinal, stream, _stop_on_bad_index(), {"bad_index": words[flag]})
        elif not self.prepared.launches or not sizes[0]:
            self._start(words, sizes)
        else:
            check = IndexCheck.take(self.ordinal)
            words[flag] = check.address
            self._start(words, sizes, check)
            if check.failed():
                raise bad_index(sizes[1])
