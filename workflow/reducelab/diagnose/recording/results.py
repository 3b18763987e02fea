"""A recorded launch, and what becomes of its results: who takes them, and who writes over them."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from reducelab.diagnose.simulator import Buffer, Launch, Observation


@dataclass
class Recorded:
    """Its buffers are read-only copies. Names and addresses are the same in every launch."""

    launch: Launch  # as it was about to run
    observation: Observation
    after: Mapping[str, Buffer]  # what it wrote to
    replayable: bool  # if not, some buffers were too large to copy, and hold zeros
    repeats: int = 0  # later launches that were run and not kept
    taken: dict[str, list[slice]] = field(default_factory=dict)  # of its results, by anyone
    then_copied: set[str] = field(default_factory=set)  # the buffers, before the next launch
    overwritten: bool = False
    in_view: bool = False  # some are in memory that the host reads unseen

    def lies_within(self, name: str, span: slice) -> bool:
        """Whether all that it wrote to a buffer is in these bytes."""
        written = self.observation.uses[name].written
        return bool(span.start <= written.start and written.stop <= span.stop)

    @property
    def starts_unset(self) -> bool:
        return any(each.kind == "uninitialised" for each in self.observation.faults)

    @property
    def unused(self) -> bool:
        """As a warm-up is: its results are written over, or lie where nobody set or read."""
        return not self.taken and (self.overwritten or (self.starts_unset and not self.in_view))


class Results:
    def __init__(self) -> None:
        self._writers: dict[str, Recorded] = {}  # the latest, by buffer
        self._latest: Recorded | None = None

    def launched(self, launch: Launch, step: Recorded | None) -> None:
        """With no `step`, nothing is known of what it uses."""
        for each in launch.buffers:
            use = step.observation.uses.get(each.name) if step else None
            adds_to = use and use.atomic and self._writers.get(each.name) is not step
            if not step or adds_to or (use and use.read):
                self._take(each.name, slice(0, each.data.size))
            if step and use and use.written:
                if not use.atomic:
                    self.overwrite(each.name, slice(use.written.start, use.written.stop))
                self._writers[each.name], step.overwritten = step, False
        self._latest = step

    def note_clearing(self, buffer: Buffer) -> None:
        """That the host has cleared managed memory shows only in its bytes."""
        writer = self._writers.get(buffer.name)
        if writer and writer.replayable:
            written = writer.observation.uses[buffer.name].written
            span = slice(written.start, written.stop)
            if not buffer.data[span].any() and writer.after[buffer.name].data[span].any():
                self.overwrite(buffer.name, span)

    def copied(self, name: str, span: slice) -> None:
        self._take(name, span)
        if self._latest:
            self._latest.then_copied.add(name)

    def overwrite(self, name: str, span: slice) -> None:
        if (writer := self._writers.get(name)) and writer.lies_within(name, span):
            self._writers.pop(name).overwritten = True

    def _take(self, name: str, span: slice) -> None:
        if (writer := self._writers.get(name)) and writer.taken.get(name, [])[-1:] != [span]:
            writer.taken.setdefault(name, []).append(span)
