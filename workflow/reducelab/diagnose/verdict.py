"""From what was observed to findings. Nothing here runs a kernel or reads its source."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from reducelab.diagnose import cures
from reducelab.diagnose.execute.observation import Access, Fault, Stopped, Watch
from reducelab.diagnose.findings import Finding, figure
from reducelab.diagnose.plan import Plan
from reducelab.diagnose.probes.formula import Formula
from reducelab.diagnose.probes.logic import Logic
from reducelab.diagnose.probes.subject import Subject
from reducelab.diagnose.probes.values import Values
from reducelab.numerics.bounds import spacing, worst_case
from reducelab.numerics.floats import FLOAT_FORMATS

ILL_CONDITIONED = 100
STALLED_ULPS = 16
MOST_OF_A_KIND, MOST_LISTED = 2, 6
# Of the finding, where the fault's is finer.
KINDS = {"lockstep": "race", "misaligned": "crash", "unread": "dropped"}
_VERBS = {"read": "reads", "write": "writes", "atomic": "atomically updates"}


@dataclass
class Evidence:
    """All that one launch showed. What is None was not tried."""

    subject: Subject
    formula: Formula | None = None
    logic: Logic | None = None
    missed: tuple[int, ...] | None = None  # by a maximum or a minimum
    watch: Watch | None = None
    disturbed: Sequence[Fault] = ()
    stop: Fault | None = None  # of a launch that did not run to its end
    values: Values | None = None
    in_doubles: float | None = None  # the total of a kernel with no input

    @contextmanager
    def noting_stops(self) -> Iterator[None]:
        try:
            yield
        except Stopped as stop:
            self.stop = stop.fault

    @property
    def plan(self) -> Plan:
        return self.subject.plan

    @property
    def faults(self) -> list[Fault]:
        watched = self.watch.faults if self.watch else ()
        return [*watched, *self.disturbed, *filter(None, [self.stop])]

    @property
    def judged(self) -> bool:
        """Whether the formula is what the kernel is meant to compute, rightly or not."""
        if not self.formula or not self.logic:
            return bool(self.formula)
        if self.logic.right:
            return self.formula.binning is not None
        return bool(self.subject.options.insists or self.faults or self.evident)

    @property
    def meant(self) -> Formula | None:
        return self.formula if self.judged else None

    @property
    def evident(self) -> bool:
        """Whether the probes alone show that it is meant to be a plain reduction."""
        formula, logic = self.formula, self.logic
        return bool(formula and logic and formula.additive and not _on_purpose(self.subject, logic))


def findings(evidence: Evidence) -> list[Finding]:
    found: dict[object, Finding] = {}
    for fault in evidence.faults:
        finding = _describe(fault, evidence.plan.backend)
        if sum(each.kind == finding.kind for each in found.values()) < MOST_OF_A_KIND:
            found.setdefault((finding.kind, finding.place), finding)
    listed = list(found.values())
    if evidence.logic and evidence.meant and not listed:
        listed += _wrong_terms(evidence.meant, evidence.logic)
    if evidence.missed and not listed:
        places = _ranges([(k, k + 1) for k in evidence.missed])
        message = f"It finds a maximum or a minimum, but not one that lies at element {places}."
        listed.append(Finding("dropped", message, cures.RETRACE))
    return listed or (evidence.values and causes(evidence, evidence.values)) or []


def _describe(fault: Fault, backend: str) -> Finding:
    one, other = fault.access or Access("read", None), fault.other
    space = "local" if (fault.space, backend) == ("shared", "opencl") else fault.space
    where = fault.buffer or f"{space} memory"

    def who(access: Access) -> str:
        thread, block = (
            re.sub("(,0)+$", "", ",".join(map(str, k))) for k in (access.thread, access.block)
        )
        noun = ("work-item", "group") if backend == "opencl" else ("thread", "block")
        return f"{noun[0]} {thread} of {noun[1]} {block}" if thread else f"a {noun[0]}"

    def deed(access: Access) -> str:
        line = f" on line {access.place.line}" if access.place else ""
        return f"{who(access)} {_VERBS.get(access.action, 'uses')} it{line}"

    place, cure = one.place, cures.BY_KIND.get(fault.kind)
    if other and fault.kind in ("race", "lockstep"):
        one, other = sorted((one, other), key=lambda a: ("write", "read", a.action).index(a.action))
        deeds, place = f"{deed(one)}, and {deed(other)}", one.place or other.place
        message = f"Nothing orders two accesses to one cell of {where}: {deeds}."
        cure = cure if fault.kind == "lockstep" else cures.for_race(fault, backend)
    elif fault.kind == "out-of-bounds" and fault.access:
        where = where if fault.buffer else f"its array in {where}"
        message = f"{who(one).capitalize()} {_VERBS.get(one.action, 'goes')} outside {where}."
        cure = cure if fault.space == "global" else cures.SIZE_THE_ARRAY
    elif fault.kind == "uninitialised" and fault.access:
        source = f" in {where}" if fault.space else ""
        message = f"A value{source} that was never set reaches the result, a branch or an address."
        place = other.place if other and other.place else place
        cure = cures.CLEAR_FIRST if fault.space == "global" else cure
    else:
        message = {
            "barrier-divergence": "Only some threads of a block reach a barrier.",
            "unread": f"Threads return early, and some of what is added to {where} is never read.",
            "hang": "The kernel never finishes.",
            "misaligned": f"An address in {where} is not a multiple of the size of its value.",
            "crash": "The launch failed:",
            "timeout": "The launch",
        }.get(fault.kind, "")
    message = f"{message} {fault.detail}".strip().removesuffix(".") + "."
    return Finding(KINDS.get(fault.kind, fault.kind), message, cure, place)


def _on_purpose(subject: Subject, logic: Logic) -> bool:
    """Whether terms that are not added once look chosen, as in a weighted or a partial sum."""
    plan, first, last, times = subject.plan, logic.first_weights, logic.last_weights, logic.times
    launch = (plan.grid, plan.block, plan.grid * plan.block, 32, plan.block / 32)
    return (
        subject.selective
        or len(set(first[: plan.lanes])) > 1  # some components of each vector
        or not math.isfinite(times)
        or any(weight < 0 or weight % 1 for weight in (*first, *last))
        or len(set(first)) > 2 > min(first) > 0
        or (len(set(first)) == 4 and len(set(np.diff(first))) == 1)  # a scan, or a moment
        or (subject.n > 4 and first[:2] == last and len(set(last)) == 2 and first[0] < first[1])
        or (set(first) == {plan.grid} != set(last) == {1})  # a scan of the blocks' totals
        or (times > 1 and times % 1 == 0 and times not in launch)  # a multiple of a sum
    )


def _wrong_terms(formula: Formula, logic: Logic) -> Iterator[Finding]:
    if not logic.keeps_fractions:
        yield Finding("unknown", "It adds whole numbers, but not fractions.", cures.FRACTIONS)
    n, got, wanted = formula.subject.n, float(logic.got.sum()), float(logic.wanted.sum())
    proof = f"On an exact probe it gives {figure(round(got, 2))}, not {figure(wanted)}."
    for kind, fate in (("dropped", "never added"), ("repeated", "added more than once")):
        spans = [(a, b) for a, b, times in logic.stretches if (times == 0) == (kind == "dropped")]
        if count := sum(stop - start for start, stop in spans):
            tally = f" ({count:,} of {n:,})" if logic.located else ", and perhaps others,"
            which = f"Elements {_ranges(spans)}{tally} are"
            which = f"Element {spans[0][0]:,} is" if count == 1 and logic.located else which
            cure = (
                cures.for_dropped(spans, n, formula.subject.plan)
                if kind == "dropped"
                else cures.ONCE
            )
            yield Finding(kind, f"{which} {fate}. {proof}", cure)
    if logic.right or logic.stretches:
        return
    wrong = np.flatnonzero(np.abs(logic.got - logic.wanted) > 0.5)
    listed = _ranges([(k, k + 1) for k in wrong[:4096].tolist()])
    cells = f" Outputs {listed} are wrong ({wrong.size:,} of {formula.cells:,})."
    kind = "dropped" if got < wanted else "repeated" if got > wanted else "unknown"
    if formula.agree(got, wanted):
        kind, proof = "misplaced", "The grand total is right, but terms reach the wrong outputs."
    yield Finding(kind, proof + cells * (formula.cells > 1), cures.RETRACE)


def _ranges(spans: list[tuple[int, int]]) -> str:
    joined: list[tuple[int, int]] = []
    for start, stop in spans:
        joined.append((joined.pop()[0] if joined and joined[-1][1] == start else start, stop))
    words = [f"{a:,}" + f" to {b - 1:,}" * (b - a > 1) for a, b in joined[:MOST_LISTED]]
    return ", ".join(words) + " and more" * (len(joined) > MOST_LISTED)


def causes(evidence: Evidence, values: Values) -> list[Finding] | None:
    """Why sound logic missed the exact answer. None if rounding cannot be why."""
    formula, traits, name, found = evidence.formula, evidence.plan.traits, values.narrowest, []
    assert formula
    is_float = isinstance(values.result, float)
    if values.narrowed:
        message = f"Values pass through {name or 'a type'}, narrower than the input and the result."
        found.append(Finding("narrowed", message, cures.NARROWED, traits.floats.get(name or "")))
    if values.answers > 1:
        message = f"{values.runs} launches gave {values.answers} answers: the order is not fixed."
        found.append(Finding("order-dependent", message, cures.FIXED_ORDER))
    if not values.ulp_error:
        wrapped = math.isinf(values.result) or not is_float
        message = f"The true total does not fit {formula.dtype}."
        overflow = Finding(
            "overflow", message, cures.WIDEN_RANGE if is_float else cures.WIDEN_INTEGER
        )
        return found + [overflow] * (wrapped and values.result != values.exact)
    if not is_float and (values.result - values.exact) % 2**32 == 0:
        message = "A 32-bit term, product or partial wraps before it reaches the 64-bit total."
        return [Finding("overflow", message, cures.WIDEN_INTEGER), *found]
    losses = _losses(evidence, formula, values, name) if name else None
    if losses is not None and values.answers == 1 and traits.has_atomics and is_float:
        message = f"No difference in {values.runs} launches, but the order of atomics is not fixed."
        found.append(Finding("order-dependent", message, cures.FIXED_ORDER, basis="suspected"))
    return None if losses is None else [*losses, *found]


def _losses(
    evidence: Evidence, formula: Formula, values: Values, name: str
) -> list[Finding] | None:
    form, terms, plan, found = FLOAT_FORMATS[name], values.terms, evidence.plan, []
    got, exact = (
        np.array([values.result, values.exact], float) ** (1 + formula.root) * formula.divisor
    )
    if not math.isfinite(got) and not terms.magnitude <= form.largest / 2:
        message = f"A partial sum or a term passes {form.largest:.5g}, the largest {name}."
        return [Finding("overflow", message, cures.WIDEN_RANGE)]
    error, step, apart = abs(got - exact), spacing(exact, form), spacing(values.peak, form)
    if evidence.in_doubles is not None:
        return [] if abs(evidence.in_doubles - exact) <= 2 * step else None
    if not plan.inputs:  # taken to have a term for each thread
        return [] if error <= worst_case(plan.grid * plan.block, abs(exact), form) else None
    bound = worst_case(int(terms.count) + 8 * formula.scaled, terms.magnitude, form)
    if not error <= bound + terms.subnormal:
        return None
    stalls = abs(got) < abs(exact) and STALLED_ULPS * step < error <= terms.absorbed * apart
    if terms.subnormal >= error / 2 and (got == 0 or error > terms.count * form.smallest):
        message = f"Terms below {2.0**form.min_exponent:.3g} are subnormal in {name}, and are lost."
        found.append(Finding("flush-to-zero", message, cures.SUBNORMALS))
    elif stalls and 2 * terms.absorbed >= terms.count:
        message = f"The total stalls: at {figure(values.peak)}, {name} values are {figure(apart)} "
        message += "apart, so adding a term of half that or less changes nothing."
        found.append(Finding("stagnation", message, cures.WIDEN))
    if terms.magnitude >= ILL_CONDITIONED * abs(exact) and error > 2 * step:
        ratio = f"{terms.magnitude / abs(exact):.2g} times the total" if exact else "more than zero"
        message = f"The terms cancel: their magnitudes add up to {ratio}, and so do their errors."
        found.append(Finding("cancellation", message, cures.CANCELLATION))
    return found
