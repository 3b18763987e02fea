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

    @property
    def unused(self) -> bool:
        """As a warm-up is."""
        return self.overwritten and not self.taken


class Results:
    def __init__(self) -> None:
        self._writers: dict[str, Recorded] = {}  # the latest, by buffer
        self._latest: Recorded | None = None

    def launched(self, launch: Launch, step: Recorded | None) -> None:
        """With no `step`, nothing is known of what it uses."""
        for each in launch.buffers:
            use = step.observation.uses.get(each.name) if step else None
            if not step or (use and use.read):
                self._take(each.name, slice(0, each.data.size))
            if step and use and use.written:
                if not use.atomic:
                    self.overwrite(each.name, slice(use.written.start, use.written.stop))
                self._writers[each.name], step.overwritten = step, False
        self._latest = step

    def copied(self, name: str, span: slice) -> None:
        self._take(name, span)
        if self._latest:
            self._latest.then_copied.add(name)

    def overwrite(self, name: str, span: slice) -> None:
        if writer := self._writers.get(name):
            written = writer.observation.uses[name].written
            if span.start <= written.start and written.stop <= span.stop:
                self._writers.pop(name).overwritten = True

    def _take(self, name: str, span: slice) -> None:
        if (writer := self._writers.get(name)) and writer.taken.get(name, [])[-1:] != [span]:
            writer.taken.setdefault(name, []).append(span)
