"""Running a program's launches, and keeping the distinct ones with their data."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import xxhash

from reducelab.diagnose.recording.results import Recorded, Results
from reducelab.diagnose.simulator import Buffer, Launch, Observation, simulate
from reducelab.errors import Unsupported

MOST_OF_A_KERNEL = 32
COPY_BYTES = 256 * 2**20
SMALL_BYTES = 2**20  # such a buffer is copied even if no argument points to it
REPEAT_SECONDS = 4.0  # with no new launch, after which it is taken for a benchmark
REPEATING = "was stopped while it repeated its launches"
Copies = Mapping[Buffer, Buffer | None]  # none of one that was too large


class Launches:
    def __init__(self, deadline: float) -> None:
        self.kept: list[Recorded] = []
        self._deadline, self._repeating = deadline, 0.0
        self._by_key: dict[object, Recorded] = {}
        self._copies: dict[object, Buffer] = {}
        self._copied = 0
        self._outcomes: dict[object, dict[Buffer, Buffer]] = {}
        self.results, self._watched_again = Results(), set[object]()

    def run(self, launch: Launch, pointed_to: Sequence[Buffer]) -> Recorded | None:
        """Gives any record of it. Raises Unsupported where the program should go no further."""
        began = time.monotonic()
        self._forget_a_warm_up(_key(launch))
        alike = [each for each in self.kept if each.launch.kernel == launch.kernel]
        if _key(launch) in self._by_key or len(alike) >= MOST_OF_A_KERNEL:
            self._repeat(self._by_key.get(_key(launch), alike[-1]), launch, pointed_to)
            self._repeating += time.monotonic() - began
            if self._repeating > REPEAT_SECONDS:
                raise Unsupported(REPEATING)
        else:
            small = (each for each in launch.buffers if each.data.size <= SMALL_BYTES)
            before = {each: self._copy(each) for each in (*pointed_to, *small)}
            self._keep(launch, self._simulate(launch, True, math.inf), before, pointed_to)
            self._repeating = 0
        self.results.launched(launch, step := self._by_key.get(_key(launch)))
        return step

    def _forget_a_warm_up(self, key: object) -> None:
        """It may have run on memory that the host has set since."""
        known = self._by_key.get(key)
        cleared = known and known.starts_unset and known.overwritten and not known.taken
        if cleared and key not in self._watched_again:
            self._watched_again.add(key)
            del self._by_key[key]

    def _simulate(self, launch: Launch, watch: bool, seconds: float) -> Observation:
        left = max(self._deadline - time.monotonic(), 1)
        try:
            return simulate(launch, watch=watch, seconds=min(left, seconds))
        except Unsupported as error:
            raise Unsupported(f"was stopped, as {error}") from None

    def _repeat(self, first: Recorded, launch: Launch, pointed_to: Sequence[Buffer]) -> None:
        """A benchmark gives a launch the same bytes again and again; then it is not run again."""
        first.repeats += 1
        used = [each for each in launch.buffers if each.name in first.observation.uses]
        state = (_key(launch), *map(_fingerprint, used))
        if state in self._outcomes:
            for buffer, copy in self._outcomes[state].items():
                buffer.data[:], buffer.unset[:] = copy.data, copy.unset
            return
        seen = self._simulate(launch, False, REPEAT_SECONDS)
        if any(fault.kind == "timeout" for fault in seen.faults):
            raise Unsupported(REPEATING)
        known = {(fault.kind, fault.site.line) for fault in first.observation.faults}
        if any((fault.kind, fault.site.line) not in known for fault in seen.faults):
            self._keep(launch, seen, {}, pointed_to)
        elif seen.uses.keys() <= first.observation.uses.keys():
            written = _written(launch, seen)
            copies = {each: kept for each in written if (kept := self._copy(each))}
            if len(copies) == len(written):
                self._outcomes[state] = copies

    def _keep(
        self, launch: Launch, seen: Observation, before: Copies, pointed_to: Sequence[Buffer]
    ) -> None:
        used = [each for each in launch.buffers if each.name in seen.uses or each in pointed_to]
        after = {each: self._copy(each) for each in _written(launch, seen)}
        starts = {b.address.to_bytes(8, "little"): before.get(b) or _blank(b) for b in used}
        args = tuple(starts.get(arg, arg) for arg in launch.args if isinstance(arg, bytes))
        copy = replace(launch, args=args, buffers=tuple(starts.values()))
        replayable = all(map(before.get, used)) and all(after.values())
        written = {each.name: kept or _blank(each) for each, kept in after.items()}
        self.kept.append(Recorded(copy, seen, written, replayable))
        self._by_key[_key(launch)] = self.kept[-1]
        if not seen.finished:
            raise Unsupported("was stopped, as a launch did not finish")

    def _copy(self, buffer: Buffer) -> Buffer | None:
        if buffer.data.size > COPY_BYTES:
            return None
        if (key := _fingerprint(buffer)) not in self._copies:
            if self._copied + buffer.data.size > COPY_BYTES:
                return None
            unset = buffer.unset.copy() if buffer.unset.any() else _blank(buffer).unset
            copy = self._copies[key] = replace(buffer, data=buffer.data.copy(), unset=unset)
            copy.data.flags.writeable = copy.unset.flags.writeable = False
            self._copied += buffer.data.size
        return self._copies[key]


def _key(launch: Launch) -> object:
    return launch.kernel, launch.grid, launch.block, launch.shared_bytes, launch.args


def _written(launch: Launch, seen: Observation) -> list[Buffer]:
    return [b for b in launch.buffers if b.name in seen.uses and seen.uses[b.name].written]


def _fingerprint(buffer: Buffer) -> tuple[int, int, int]:
    data, unset = (xxhash.xxh3_64_intdigest(each.data) for each in (buffer.data, buffer.unset))
    return buffer.address, data, unset


def _blank(buffer: Buffer) -> Buffer:
    zeros = np.broadcast_to(np.uint8(0), buffer.data.shape)
    return replace(buffer, data=zeros, unset=zeros)
