"""The answers to the stand-in runtime's requests: a method for each."""

from itertools import accumulate, pairwise

import numpy as np

from reducelab.diagnose.recording.launches import Launches
from reducelab.diagnose.recording.memory import ADDRESSES, Memory
from reducelab.diagnose.simulator import Launch, Module
from reducelab.diagnose.simulator.variables import FIRST_ADDRESS, addresses
from reducelab.errors import Unsupported

INVALID_VALUE, INVALID_CONFIGURATION = 1, 9
TO_DEVICE, FROM_DEVICE = (1, 3), (2, 3)  # among cudaMemcpyKind


class Device:
    """A method returns the reply, or raises Unsupported to stop the program."""

    def __init__(self, module: Module, deadline: float) -> None:
        self.module, self.memory, self.launches = module, Memory(module), Launches(deadline)
        self.refusals: dict[str, bool] = {}  # and whether work is lost by each
        self.idle = False  # it asked for nothing of some size, as for want of an input file
        self.too_early: str | None = None  # the kernel whose results the host did not wait for
        self._busy: dict[range, str] = {}  # managed memory that kernels wrote since the host waited
        self._names: dict[int, str] = {}  # of kernels and variables, by their address on the host
        self._variables = {symbol.name: address for symbol, address in addresses(module).items()}

    def answer(self, request: str) -> int:
        name, *words = request.split()
        return int(getattr(self, f"on_{name}")(*(int(w) if w.isdecimal() else w for w in words)))

    def _refuse(self, what: str, code: int = INVALID_VALUE, loses: bool = True) -> int:
        self.refusals[what] = loses
        return code

    def on_lack(self, name: str) -> int:
        raise Unsupported(f"calls {name}, which the simulator lacks")

    def on_register(self, host: int, name: str) -> int:
        self._names[host] = name
        return 0

    def on_symbol(self, host: int) -> int:
        """A managed variable is known by its own address."""
        return self._variables.get(self._names.get(host, ""), host * self.on_holds(host))

    def on_holds(self, address: int) -> int:
        return FIRST_ADDRESS <= address < FIRST_ADDRESS + ADDRESSES

    def on_allocate(self, nbytes: int, kind: str) -> int:
        self.idle |= not nbytes
        return self.memory.allocate(nbytes, kind)

    def on_free(self, address: int) -> int:
        if (part := self.memory.find(address)) and not part.span.start:
            self.memory.free(part.buffer)
            return 0
        return address and self._refuse("cudaFree of what is not an allocation", loses=False)

    def on_fill(self, address: int, nbytes: int, byte: int) -> int:
        if not (part := self.memory.find(address, nbytes)):
            return nbytes and self._refuse(f"cudaMemset of {nbytes:,} bytes outside an allocation")
        part.buffer.data[part.span] = byte
        self.memory.mark(part)
        self.launches.results.overwrite(part.buffer.name, part.span)
        return 0

    def on_copy(self, to: int, from_: int, nbytes: int, kind: int) -> int:
        target, source = self.memory.find(to, nbytes), self.memory.find(from_, nbytes)
        for address, part, kinds in ((to, target, TO_DEVICE), (from_, source, FROM_DEVICE)):
            if nbytes and not part and (kind in kinds or self.on_holds(address) or not address):
                return self._refuse(f"cudaMemcpy of {nbytes:,} bytes outside an allocation")
        if source:
            self.launches.results.copied(source.buffer.name, source.span)
        if target:
            self.memory.mark(target, source)
            self.launches.results.overwrite(target.buffer.name, target.span)
        return 0

    def on_copied(self, address: int, nbytes: int) -> int:
        if part := self.memory.find(address, nbytes):
            self.memory.mark_what_the_host_never_set(part)
        return 0

    def on_parameter(self, host: int, number: int) -> int:
        params = self.module.kernels[self._names[host]].params
        return params[number].nbytes if number < len(params) else 0

    def on_launch(self, host: int, digits: str, shared: int, cooperative: int, *sizes: int) -> int:
        kernel, content = self.module.kernels[self._names[host]], bytes.fromhex(digits[1:])
        ends = accumulate((param.nbytes for param in kernel.params), initial=0)
        args = tuple(content[start:end] for start, end in pairwise(ends))
        buffers = tuple(self.memory.live)
        launch = Launch(
            self.module, kernel.name, sizes[:3], sizes[3:], args, shared, buffers, bool(cooperative)
        )
        if reason := launch.refusal():
            self.idle |= not min(sizes)
            return self._refuse(f"a launch of {kernel.title} with {reason}", INVALID_CONFIGURATION)
        words = (w for arg in args for w in np.frombuffer(arg, np.uint64, len(arg) // 8).tolist())
        pointed_to = [part.buffer for word in words if (part := self.memory.find(word))]
        self.memory.settle()
        in_view = {each: kind for each, kind in self.memory.live.items() if kind != "device"}
        for buffer in in_view:
            self.launches.results.note_clearing(buffer)
        step = self.launches.run(launch, pointed_to)
        for buffer, kind in in_view.items():
            if step and (use := step.observation.uses.get(buffer.name)) and use.written:
                step.in_view, start = True, buffer.address
                if kind != "pinned":  # which a host may poll
                    span = range(start + use.written.start, start + use.written.stop)
                    self._busy[span] = kernel.title
        return 0

    def on_busy(self, address: int, end: int) -> int:
        """The start or end of the first stretch from here on that a GPU may yet be writing."""
        spans = [span for span in self._busy if span.start >= address]
        first = min(spans, key=lambda span: (span.start, -span.stop), default=range(0))
        return first.stop if end else first.start

    def on_wait(self, touched: int) -> int:
        """The host waits for the device, or else has touched an address that was closed to it."""
        early = (kernel for span, kernel in self._busy.items() if touched in span)
        self.too_early, self._busy = self.too_early or next(early, None), {}
        return 0
