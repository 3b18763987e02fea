"""A launch plan made ready for raw addresses, so that a call does little work on the host."""

from collections.abc import Callable
from typing import Any, NamedTuple

from reducelab.catalogue.launch import Launch, LaunchPlan

ALIGNMENT = 256


class PreparedLaunches(NamedTuple):
    steps: list[tuple[Any, Launch]]  # each launch, and its loaded kernel
    offsets: dict[str, int]  # of the buffers, which share one allocation of zeros
    scratch_bytes: int


def prepare_launches(plan: LaunchPlan, load: Callable[[Launch], Any]) -> PreparedLaunches:
    offsets, end = {}, 0
    for name, buffer in plan.buffers.items():
        if name != "out":
            offsets[name] = end
            end += -(-buffer.nbytes // ALIGNMENT) * ALIGNMENT
    return PreparedLaunches([(load(launch), launch) for launch in plan.launches], offsets, end)
