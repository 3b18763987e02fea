"""A group's memory on the device, and whether a kernel has written where it should not."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import numpy as np

from reducelab.backends.protocol import Buffer, Device
from reducelab.data.span import CHUNK
from reducelab.errors import OutOfMemory, StrayWrite
from reducelab.isolation.worker import announce
from reducelab.ops.inputs import Input, InputHash

# On each side of every buffer. As a float it is tiny, so adding any value to it shows.
GUARD = np.full(8192, 0xA5, np.uint8)
UNTOUCHED = GUARD.tobytes()


class GuardedMemory:
    """Buffers with a margin before and after, which takes a stray write and keeps the evidence."""

    def __init__(self, device: Device) -> None:
        self.device = device
        self._blocks: list[tuple[str, Buffer, int]] = []

    def allocate(self, name: str, nbytes: int) -> Buffer:
        whole = nbytes + -nbytes % 16 + 2 * GUARD.size  # drivers fill a round size faster
        block = self.device.allocate(whole)
        self.device.fill(block, whole, int(GUARD[0]))  # unlike a write, it makes no one wait
        self._blocks.append((name, block, nbytes))
        return self.device.part(block, GUARD.size, nbytes)

    def upload(self, data: Input) -> tuple[dict[str, Buffer], str]:
        """The input's buffers by role, and its hash. The host holds a few chunks at a time."""
        if data.nbytes > (memory := self.device.info.memory_bytes):
            raise OutOfMemory(f"the input is {data.nbytes:,} bytes; the device has {memory:,}")
        sizes = data.problem.input_bytes()
        buffers = {role: self.allocate(role, nbytes) for role, nbytes in sizes.items()}
        fingerprint, done = InputHash(), dict.fromkeys(sizes, 0)
        for chunk in data.chunks():
            announce()
            fingerprint.update(chunk)
            for role, array in chunk.items():
                self.device.write(buffers[role], array, done[role])
                done[role] += array.nbytes
        return buffers, fingerprint.hexdigest()

    def check_input(self, data: Input, buffers: Mapping[str, Buffer], input_hash: str) -> None:
        fingerprint = InputHash()
        for role, dtype in data.problem.input_dtypes().items():
            length = data.problem.length(role)
            for start in range(0, length, CHUNK):
                announce()
                count, offset = min(CHUNK, length - start), start * dtype.itemsize
                fingerprint.update({role: self.device.read(buffers[role], dtype, count, offset)})
        if fingerprint.hexdigest() != input_hash:
            raise StrayWrite(
                "changes-input",
                "it changes its input; if that is meant, say `overwrites_input: true`",
            )

    @contextmanager
    def checked(self) -> Iterator[None]:
        """At the end of the block, check and let go of the buffers that were allocated in it."""
        first = len(self._blocks)
        yield
        blocks, self._blocks[first:] = self._blocks[first:], []
        announce()
        for name, block, nbytes in blocks:
            for side, offset in (("before the start", 0), ("past the end", GUARD.size + nbytes)):
                if self.device.read(block, GUARD.dtype, GUARD.size, offset).tobytes() != UNTOUCHED:
                    reason = f"it writes {side} of `{name}`, which has {nbytes:,} bytes"
                    raise StrayWrite("out-of-bounds", reason)
