"""Making sure that a fault is the kernel's, and not that of something that had to be guessed."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from reducelab.diagnose.examination import Examination, examine
from reducelab.diagnose.findings import Finding, NotRun
from reducelab.diagnose.inference import Inference
from reducelab.diagnose.lab import Lab
from reducelab.diagnose.options import DEFAULT_GRID, LAYOUTS
from reducelab.diagnose.reading.builtins import BLOCK
from reducelab.diagnose.samples import OWN, PROBE
from reducelab.diagnose.setup import MOST_ROOM, Setup
from reducelab.diagnose.stages import GIVEN
from reducelab.diagnose.stalls import TINY_SECONDS
from reducelab.diagnose.suspects import suspects
from reducelab.errors import NotMeasured, UserError
from reducelab.isolation.worker import WorkerLost

MOST_EXAMINATIONS, MOST_LOSSES = 2, 4
BETWEEN_BLOCKS = {"race", "repeated"}
SECOND_BLOCK_AXIS = re.compile(r"threadIdx\.y|get_local_id\(1\)")
SECOND_GRID_AXIS = re.compile(r"blockIdx\.y|get_(global|group)_id\(1\)")


@dataclass(frozen=True)
class Alternative:
    setup: Setup
    flags: str | None  # None for one that is adopted: the size of local memory is ours to infer


def settle_layout(lab: Lab, inference: Inference, setup: Setup) -> tuple[Setup, bool]:
    """Of the layouts that the source allows, the one that fits a probe, and whether any did."""
    layouts = inference.roles[0].layouts
    if inference.origins["answer"] == GIVEN or len(layouts) == 1 or not setup.inputs:
        return setup, True
    misses = {}
    for layout in layouts:
        other = replace(setup, layout=layout, room=inference.setup.room)
        if layout == "thread" and setup.bins and setup.threads * setup.bins > MOST_ROOM:
            continue
        if len(setup.stages) > 1 and layout == "heads":  # a second stage reads cells side by side
            continue
        # A second stage that is told of more partials than there are can hide a fault of its own.
        outcome = lab.run(other.first_alone(), PROBE)
        if outcome.exact:
            return replace(other, room="one"), True
        assert outcome.wanted is not None
        if setup.bins and layout == "block" and outcome.result.sum() == outcome.wanted.sum():
            raise NotRun(
                "unsupported",
                f"Every value reaches {inference.roles[0].holder}, but its copies of the bins do "
                "not lie one after another, which is the only order that can be read.",
                "Check one block, with --grid 1, or say --answer one if there is only one copy.",
            )
        misses[layout] = float(abs(outcome.result.astype(float) - outcome.wanted).sum())
    if setup.bins and inference.setup.room != "one":  # a copy a thread is too much for a checker
        return replace(setup, room="block"), True
    # The others only look further along the same buffer.
    if layouts[0] == "block" or "last" in layouts or setup.bins:
        return setup, True
    return replace(setup, layout=min(misses, key=lambda layout: misses[layout])), False


def unsettled(inference: Inference) -> NotRun:
    choices = ", ".join(f"`{name}` ({LAYOUTS[name]})" for name in inference.roles[0].layouts)
    return NotRun(
        "ambiguous",
        f"No reading of {inference.roles[0].holder} gives the total: either the kernel is wrong, "
        "or it leaves its answer somewhere else, or it is one pass of several, which cannot be "
        "checked alone.",
        f"Say where the answer lands with --answer: {choices}.",
    )


def second_thoughts(
    lab: Lab, inference: Inference, setup: Setup, found: Examination
) -> tuple[Setup, Examination]:
    """Raises NotRun if another ordinary launch has none of the faults of a guessed one."""
    examined, losses, seen = 0, 0, {_shape(setup)}
    for alternative in _alternatives(inference, setup, found.findings):
        other = alternative.setup
        if examined == MOST_EXAMINATIONS or losses == MOST_LOSSES:
            break
        try:
            if _shape(other) in seen or not other.grid:
                continue
            seen.add(_shape(other))
            if any(suspect.certain for suspect in suspects(inference.kernels[0], other)):
                continue
            other, _ = settle_layout(lab, inference, other)
            seconds = max(TINY_SECONDS, 8 * lab.run_seconds)
            sample = PROBE if setup.inputs else OWN
            outcome = lab.run(other, sample, "padding", "local", seconds=seconds, repeats=3)
            if setup.inputs and not outcome.exact:
                continue
            examined += 1
            again = examine(lab, inference, other)
        except WorkerLost as lost:
            losses += 1 if lost.status == "crash" else MOST_LOSSES // 2
            continue
        except (NotMeasured, NotRun, UserError):
            continue
        if again.findings:
            continue
        if alternative.flags is None:
            return other, again
        fault = found.findings[0]
        raise NotRun(
            "ambiguous",
            f"The launch had to be guessed. At {setup.describe()} there is a fault, and with "
            f"{alternative.flags} there is none. The fault ({fault.kind}): {fault.message}",
            f"Give the launch that your program uses, such as {alternative.flags}.",
            fault.place,
        )
    kinds = {each.kind for each in found.findings}
    in_doubt = inference.guessed("grid") and ("race" not in kinds or inference.guessed("block"))
    if in_doubt and SECOND_GRID_AXIS.search(_code(inference)):
        message = "The kernel is written for a grid of two dimensions, whose shape is not known."
        raise NotRun("ambiguous", message, "Give the launch with --grid X,Y and --block X,Y.")
    sized_by_scalars = setup.fixed_n and inference.guessed("n") and setup.inputs
    if sized_by_scalars and kinds <= {"dropped", "out-of-bounds"}:
        message = f"The kernel takes no length, and n = {setup.n:,} does not suit it."
        raise NotRun("ambiguous", message, "Give the number of elements with --n.")
    return setup, found


def _shape(setup: Setup) -> object:
    return (
        setup.n,
        setup.bins,
        setup.grid_sizes,
        setup.first.block,
        setup.first.arguments,
        setup.stages[1:],
    )


def _alternatives(
    inference: Inference, setup: Setup, faults: list[Finding]
) -> Iterator[Alternative]:
    kernel, kinds = inference.kernels[0], {fault.kind for fault in faults}
    if inference.guessed("shared") and kinds != {"race"}:
        yield from (Alternative(setup.with_local(factor), None) for factor in (2, 8))
    if inference.guessed("length") and setup.inputs and kinds != {"race"}:
        yield from _lengths(inference, setup)
    if inference.guessed("grid") and setup.inputs:
        for grid in _grids(inference, setup, kinds):
            yield Alternative(setup.launched(grid=(grid,)), f"--grid {_quoted(grid)}")
        if inference.guessed("n") and BLOCK not in kernel.flow.tags and setup.grid > 1:
            for n in (2 * setup.block, setup.block):  # every thread still has work
                yield Alternative(replace(setup, n=n).launched(grid=("1",)), f"--n {n} --grid 1")
    if inference.guessed("block") and _suits_one_thread(inference):
        yield Alternative(setup.launched(block=(1,)), "--block 1")
    if kinds == {"race"}:  # with fewer threads or elements a race hides; it does not go away
        return
    if inference.guessed("n") and setup.inputs:
        sizes = [setup.threads * k for k in (1, 2, 4, 8, 16) if not inference.guessed("grid")]
        for n in sizes or (
            [2 * setup.block, 4 * setup.block] if BLOCK not in kernel.flow.tags else []
        ):
            other = replace(setup, n=n).launched(grid=(str(setup.grid),))
            yield Alternative(other, f"--n {n} --grid {setup.grid}")
    if inference.guessed("n") and len(setup.stages) > 1 and setup.inputs:
        n = setup.block * setup.stages[1].block[0]  # a partial for each thread of the second stage
        yield Alternative(replace(setup, n=n), f"--n {n}")
    if inference.guessed("then-block"):
        first, then = setup.stages
        for size in (setup.grid, -(-setup.grid // 2), 1024, 32):
            other = replace(setup, stages=(first, replace(then, block=(size,))))
            yield Alternative(other, f"--then-block {size}")
    if inference.guessed("block"):
        for block in _blocks(inference, setup):
            if kinds & BETWEEN_BLOCKS and BLOCK in kernel.flow.tags and block[0] >= setup.n:
                continue
            other, flags = setup.launched(block=block), f"--block {','.join(map(str, block))}"
            yield Alternative(other, flags)
            if inference.guessed("grid") and setup.inputs:
                for grid in _grids(inference, other, kinds)[:2]:
                    yield Alternative(
                        other.launched(grid=(grid,)), f"{flags} --grid {_quoted(grid)}"
                    )


def _lengths(inference: Inference, setup: Setup) -> Iterator[Alternative]:
    """What else a length might count: elements, the vectors that are loaded, or bytes."""
    kernel, type_ = inference.kernels[0], next(iter(setup.inputs.values())).type
    in_bytes = [f"n * {type_.itemsize}"] if "sizeof" in kernel.words else []
    arguments = setup.first.arguments
    for length in setup.first.lengths:
        for value in ("n", *(f"n // {lanes}" for lanes in kernel.vector_lanes), *in_bytes):
            changed = tuple(replace(a, value=value) if a is length else a for a in arguments)
            flags = f"--arg {_quoted(f'{length.name}={value}')}"
            yield Alternative(setup.launched(arguments=changed), flags)


def _suits_one_thread(inference: Inference) -> bool:
    """As written for a CPU: a thread adds a stretch alone, and stores it as its block's total."""
    kernel, roles = inference.kernels[0], inference.roles[0]
    writes = kernel.flow.writes(roles.holder)
    return (
        "__shared__" not in kernel.words
        and any(read.looped for read in kernel.flow.reads(str(roles.named("x"))))
        and all(w.mode == "store" and w.index == {BLOCK} and not w.guard for w in writes)
    )


def _grids(inference: Inference, setup: Setup, kinds: set[str]) -> list[str]:
    kernel, roles = inference.kernels[0], inference.roles[0]
    grids = [f"ceil(n / ({k} * block))" for k in (2, 4, 8, 16)]
    # One block hides a fault between blocks. It is ordinary only for a kernel that is written for
    # one: it never asks which block it is, or it simply stores its total.
    writes = kernel.flow.writes(roles.holder)
    stores = all(write.mode == "store" and BLOCK not in write.index for write in writes)
    if BLOCK not in kernel.flow.tags or stores:
        grids.insert(0, "1")
    elif kinds & BETWEEN_BLOCKS:
        grids = [grid for grid in grids if setup.launched(grid=(grid,)).grid > 1]
    if len(setup.stages) > 1:
        grids.append(str(min(setup.grid, setup.stages[1].block[0])))
    return [*grids, DEFAULT_GRID]


def _code(inference: Inference) -> str:
    return inference.kernels[0].code_text.replace(" ", "")


def _blocks(inference: Inference, setup: Setup) -> list[tuple[int, ...]]:
    if SECOND_BLOCK_AXIS.search(_code(inference)):
        return [(16, 16), (32, 8), (8, 8), (32, 32), (32, 4), (8, 4)]
    sizes = [32, 64, 128, 512, 1024, 16]
    if setup.fixed_block:  # the size of an array is only the most that the block can be
        sizes = [setup.block // 2, 256, 128, 64, 32, 16]
    return [(size,) for size in sizes if size > 1]


def _quoted(word: str) -> str:
    return word if word.isalnum() else f"'{word}'"
