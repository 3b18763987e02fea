"""What the flow of values and of control says about a step, before any thread runs it."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import pairwise

from reducelab.diagnose.simulator.steps import STRONG, VOLATILE, ZERO, Kind, Role, Step

ACCESSES = (Kind.LOAD, Kind.STORE, Kind.ATOMIC)


def assign_roles(steps: Sequence[Step]) -> None:
    """Tell the accesses that threads signal by from those that carry data.

    PTX calls every volatile access atomic, which would excuse a volatile tree with no barrier.
    Here a volatile load is atomic only if a loop waits on it, or if it does nothing but steer.
    A load that gives a compare-and-swap its first guess is atomic too, as a stale guess is retried.
    """
    sources: dict[int, list[int]] = defaultdict(list)
    for step in steps:
        if step.d and step.kind not in ACCESSES:
            sources[step.d] += (step.a, step.b, step.c)
    accesses = [step for step in steps if step.kind in ACCESSES]
    data = _reach(sources, (x for step in accesses for x in (step.a, step.b, step.c)))
    guesses = _reach(sources, (step.b for step in accesses if step.verb == "cas"))
    used = data | _reach(sources, (abs(step.guard) for step in steps if step.guard))
    waits = {step.line for step in _awaited(steps, sources)}
    for step in accesses:
        if step.kind == Kind.STORE:
            step.role = Role.CLEAR if step.strength else Role.DATA
        elif step.kind == Kind.ATOMIC:
            step.role = _atomic_role(step, step.d in used, sources)
        elif step.strength == STRONG or (
            step.strength and (step.d not in data or step.line in waits)
        ):
            step.strength, step.role = STRONG, Role.SIGNAL
        elif step.d in guesses:
            step.strength = STRONG
        elif step.d not in data:
            step.role = Role.PEEK


def _atomic_role(step: Step, used: bool, sources: Mapping[int, list[int]]) -> Role:
    """A thread takes a lock by swapping in a constant other than zero."""
    if used:
        new = {"cas": step.c, "exch": step.b}.get(step.verb, ZERO)
        moved = sources.get(new, [new])
        return Role.LOCK if moved[0] < ZERO and set(moved[1:]) <= {ZERO} else Role.SIGNAL
    roles = {"cas": Role.DATA, "exch": Role.CLEAR, "min": Role.BOUND, "max": Role.BOUND}
    return roles.get(step.verb, Role.ACCUMULATE)


def _awaited(steps: Sequence[Step], sources: Mapping[int, list[int]]) -> Iterable[Step]:
    """The volatile loads on which the end of their own loop depends."""
    for end, back in enumerate(steps):
        loop = steps[back.offset : end + 1] if back.kind == Kind.BRANCH else []
        if loads := [s for s in loop if s.kind == Kind.LOAD and s.strength == VOLATILE]:
            leave = (s for s in loop if s.kind == Kind.BRANCH and not back.offset < s.offset <= end)
            deciding = _reach(sources, (abs(step.guard) for step in leave))
            yield from (step for step in loads if step.d in deciding)


def mark_detours(steps: Sequence[Step]) -> None:
    """Mark each branch by which a thread can go round a barrier and then rejoin the others.

    That is a fault, where a thread that simply returns is not.
    """
    if not any(step.kind == Kind.BARRIER for step in steps):
        return
    branches = {k: step for k, step in enumerate(steps) if step.kind in (Kind.BRANCH, Kind.EXIT)}
    starts = {0, *(k + 1 for k in branches), *(step.offset for step in branches.values())}
    ends = dict(pairwise(sorted(starts | {len(steps)})))
    after = {}
    for start, end in ends.items():
        last = steps[end - 1]
        after[start] = [last.offset] * (last.kind == Kind.BRANCH)
        after[start] += [end] * bool(last.guard or end - 1 not in branches)
    # For each run of steps, a bit for each run with work in it that every way to the exit passes.
    bits = {k: (k not in branches or bool(steps[k].guard)) << n for n, k in enumerate(ends)}
    passed, changed = dict.fromkeys(ends, -1), True
    while changed:
        changed = False
        for start in reversed(ends):
            common = -1 if after[start] else 0
            for each in after[start]:
                common &= passed[each]
            changed |= passed[start] != common | bits[start]
            passed[start] = common | bits[start]
    holding = {k for k, end in ends.items() if any(s.kind == Kind.BARRIER for s in steps[k:end])}
    for start, end in ends.items():
        if len(after[start]) == 2 and (rejoins := passed[start] & ~bits[start]):
            apart = _reach(after, after[start], lambda k, rejoins=rejoins: bits[k] & rejoins)
            steps[end - 1].mode = not holding.isdisjoint(apart)


def _reach(
    edges: Mapping[int, list[int]], roots: Iterable[int], stop: Callable[..., int] = lambda _: 0
) -> set[int]:
    found, open_ = set(), list(roots)
    while open_:
        if (node := open_.pop()) not in found and not stop(node):
            found.add(node)
            open_ += edges.get(node, ())
    return found
