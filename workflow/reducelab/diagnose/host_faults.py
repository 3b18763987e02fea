"""What a recorded program's host does wrong: its CUDA calls, and the results that it fetches."""

from collections.abc import Iterator

import numpy as np

from reducelab.diagnose.acquire.recorded import Replay
from reducelab.diagnose.acquire.syntax import bare
from reducelab.diagnose.execute.simulated import typed
from reducelab.diagnose.findings import Finding, Report
from reducelab.diagnose.recording import Recording

FAILED_CALL = "Check that call's sizes and direction, and the status that each CUDA call returns."
SYNCHRONISE = "Call cudaDeviceSynchronize() between the launch and the host's use of its results."
FETCH_ALL = "Copy back every result: their number times their sizeof. Then add any partials."
FETCH_LAST = "Copy from the buffer that the last launch wrote. After a swap, that is its input."


def failure(refusal: str) -> Finding:
    return Finding("crash", f"A call fails, as on a GPU: {refusal}.", FAILED_CALL)


def of_calls(found: Recording) -> Iterator[Finding]:
    yield from map(failure, found.losses)
    if found.too_early:
        message = f"The host uses managed memory that {found.too_early} may still be writing."
        yield Finding("race", message, SYNCHRONISE)
    if found.killed and found.launches:
        message = f"After a launch, the program {found.ending}. Its host code is not checked."
        yield Finding("unsupported", message, "Mend the host code, or give --no-run.")


def of_fetching(replay: Replay, report: Report) -> Iterator[Finding]:
    """A host that is not seen to copy anything may read managed memory, or only time a kernel."""
    launch, last = report.launch, replay.steps[-1]
    # A large program is judged by its first kernel, which may not leave the answer.
    judged = bare(launch["then"] or launch["kernel"]) == bare(replay.plan.stages[-1].kernel)
    holder = launch["answer_in"] if judged and launch["answer_in"] not in replay.plan.inputs else ""
    for key, name in replay.names.items():
        partials = name == holder and launch["answer"] in ("block", "thread")
        if key in last.taken and name in replay.plan.dtypes:
            yield from _shortfall(replay, key, partials)
    earlier = {key for step in replay.steps[:-1] for key in step.after} - last.after.keys()
    if launch["answer"] and not last.taken and earlier & last.then_copied:
        message = "The host copies back an earlier launch's partials, and never the last one's."
        yield Finding("dropped", message, FETCH_LAST)


def _shortfall(replay: Replay, key: str, partials: bool) -> Iterator[Finding]:
    """Every partial is needed. Of other results the host may want only a few, so there a copy is
    wrong only if it has as many bytes as they have cells."""
    last, name = replay.steps[-1], replay.names[key]
    written, buffer = last.observation.uses[key].written, last.after[key]
    whole = any(last.lies_within(key, span) for span in last.taken[key])
    if whole or not buffer.data.any():  # one that was too large to keep holds zeros
        return
    cells = typed(buffer, replay.plan.dtypes[name])
    taken, size = np.zeros(cells.nbytes, bool), cells.itemsize
    for span in last.taken[key]:
        taken[span] = True
    nbytes = int(np.count_nonzero(taken))
    if partials or (nbytes > size and nbytes in (cells.size, len(written) // size)):
        places = np.flatnonzero(cells) * size  # a zero is no loss
        places = places[(written.start <= places) & (places < written.stop)]
        if (count := int(taken[places + size - 1].sum())) < places.size:
            message = (
                f"The host copies back only {count:,} of the {places.size:,} results in {name}."
            )
            yield Finding("dropped", message, FETCH_ALL)
