"""Finding what a kernel computes by changing its inputs.

A reduction is additive: its answer for a set of ones is the sum of its answers for two halves of
that set. How the answer then scales with each input gives the term.
"""

import itertools
import math
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from reducelab.diagnose.execute.device import room
from reducelab.diagnose.execute.observation import Contents, Stopped
from reducelab.diagnose.options import LAYOUTS
from reducelab.diagnose.plan import PARTIALS
from reducelab.diagnose.probes.formula import Formula, least_precision
from reducelab.diagnose.probes.histogram import histogram
from reducelab.diagnose.probes.subject import Subject
from reducelab.numerics.dtypes import Array

MOST_ONES = 512
WIDENING = ("one", "block", "thread")  # layouts, each of which holds those before it
LEAST_SHARE_IN_PLACE = 0.4  # of the terms: any cell of an input holds some of them

Runs = list[tuple[Contents, Contents]]  # on two sets of ones, on their union, and on all ones


def identify(subject: Subject) -> Formula | None:
    """Its subject has the length that it was found to have, if that was a guess."""
    plan, options, roles = subject.plan, subject.options, subject.options.arguments
    if not subject.n or len(plan.inputs) not in (1, 2):
        return None
    keyed = [name for name in plan.inputs if roles.get(name) == "index"]
    free = [k for k in plan.inputs if "int" in plan.dtypes[k] or plan.traits.has_atomics]
    for name in keyed or [k for k in free if k not in roles]:
        if options.op not in ("sum", "dot") and (found := histogram(subject, name)):
            return found
    formula = None if keyed else _reduction(subject)
    if formula and len(set(formula.factors)) < len(plan.inputs):  # the other may pick the terms
        formula = formula.on(replace(subject, partial=True))
    if formula and formula.layout in WIDENING and plan.traits.tickets and not options.answer:
        formula = _in_any_order(formula)
    if formula and not plan.stated("n"):
        formula = _with_length(formula)
    return formula and _with_shape(formula)


def _reduction(subject: Subject) -> Formula | None:
    plan, options, n, rng = subject.plan, subject.options, subject.n, np.random.default_rng(0)
    most = min(MOST_ONES, (1 << least_precision(subject)) // 16)
    ends = np.arange(min(n, most // 8))
    places = np.unique([*ends, *(n - 1 - ends), *rng.integers(n, size=most * 3 // 4)])
    sets = np.zeros((3, n), np.int8)
    sets[rng.permutation(places.size) % 2, places] = sets[2, places] = 1
    runs = [(each, subject.run(each)) for each in map(subject.filled, (*sets, 1))]

    def share(formula: Formula) -> float:
        return float(formula.reading(*runs[2]).sum()) / places.size

    def distance(formula: Formula) -> tuple[bool, float]:
        return not formula.additive, round(abs(math.log(share(formula))), 2) + formula.scaled / 2

    def cells(formula: Formula) -> int:
        return int(np.count_nonzero(formula.partials(*runs[3])))

    best, holders = [], [name for name, role in options.arguments.items() if role == "out"]
    if PARTIALS in plan.buffers:
        holders = [name for name in plan.stages[-1].buffers if name != PARTIALS] or [PARTIALS]
    for holder in holders or {name: 0 for _, written in runs for name in written}:
        fitting = list(_fitting(subject, holder, runs, places.size))
        whole = next((f for f in fitting if f.layout == "thread" and not f.scaled), None)
        if whole and share(whole) >= 2 and holder not in plan.inputs and not plan.stages[1:]:
            fitting = [whole]  # or its first cell would pass for the answer
        if holder in plan.inputs and not options.answer:
            fitting = [each for each in fitting if share(each) > LEAST_SHARE_IN_PLACE]
        best += [min(fitting, key=distance)] if fitting else []
    for formula in sorted(best, key=lambda each: (not each.additive, cells(each), distance(each))):
        if found := _with_term(formula, sets[2], share(formula) * places.size):
            return found
    return None


def _fitting(subject: Subject, holder: str, runs: Runs, ones: int) -> Iterator[Formula]:
    """Each way to read a buffer that counts the ones in the input."""
    plan, options, n = subject.plan, subject.options, subject.n
    stated = bool(options.answer or options.op)
    layouts = [k for k in LAYOUTS if holder in plan.inputs or k not in ("last", "heads")]
    for layout in [options.answer] if options.answer else layouts:
        plain = Formula(subject, holder, layout)
        dense = plain.partials(*runs[3]).astype(np.float64)
        used = max(int(np.count_nonzero(dense)), 1)
        if used > max(n // 2, 1) and not stated:
            continue
        divisors = dict.fromkeys([1, n, n // used, *plan.sizes, *(options.shape or ())])
        for root, divisor in itertools.product((False, True), divisors):
            formula = replace(plain, root=root, divisor=max(divisor, 1))
            if formula.scaled and "float" not in formula.dtype:
                continue
            a, b, both, all_ = (float(formula.reading(*run).sum()) for run in runs)
            whole = all(math.isfinite(k) and formula.agree(k, round(k)) for k in (a, b, both))
            lopsided = both > 1.5 * ones or (ones > 8 and min(a, b) < both / 8)
            additive = formula.agree(a + b, both)
            # A maximum gives 1 in each cell, and a sum more.
            gathers = n == 1 or stated or (dense.max() ** (1 + root) * divisor > 1.5 and all_ > 0)
            if (
                whole
                and both > 0.5
                and gathers
                and not (formula.scaled and (lopsided or not additive))
            ):
                yield replace(formula, additive=additive)


def _with_term(formula: Formula, ones: Array, count: float) -> Formula | None:
    def near(ratio: float, wanted: float) -> bool:
        return abs(ratio - wanted) <= abs(wanted) * (0.05 if formula.additive else 0.25)

    plan = formula.subject.plan
    x, y, gain = plan.inputs[0], plan.inputs[-1], formula.total(2 * ones, 8 * ones) / count
    terms = {2: (x,), 4: (x, x), **({16: (x, y)} if x != y else {})}
    factors = next((each for wanted, each in terms.items() if near(gain, wanted)), None)
    if factors is None or (formula.root and len(factors) == 1):
        return None
    if x != y and y not in factors and not near(formula.total(2 * ones, 1 - ones) / count, gain):
        return None
    found = replace(formula, factors=factors)
    if factors == (x, x) or plan.dtypes[x][0] == "u" or formula.dtype[0] == "u":
        return found
    sign = formula.total(-ones) / count
    return replace(found, magnitudes=sign > 0) if near(abs(sign), 1) else None


def _in_any_order(formula: Formula) -> Formula:
    """The first block to start may empty a queue of work, and its partial then looks like all."""
    contents = formula.probe()
    with suppress(Stopped):
        runs = [formula.subject.run(contents, how) for how in ("", "backwards")]
        for layout in WIDENING[WIDENING.index(formula.layout) :]:
            wider = replace(formula, layout=layout)
            if wider.agree(*(wider.reading(contents, each) for each in runs)):
                return wider
    return formula


def _with_length(formula: Formula) -> Formula | None:
    """Where n is a guess, ones far past it show how many elements the kernel takes."""
    subject, most = formula.subject, room(formula.subject.plan)
    reach = formula.reading({}, subject.run(replace(subject, reach=most).filled(1))).sum()
    if reach >= most and not formula.scaled:
        return None
    for each in dict.fromkeys([subject.reaching(reach).n, subject.n]):
        sized = replace(formula, subject=replace(subject, reach=each))
        if sized.agree(sized.total(1), reach):
            return sized

    def all_within(length: int) -> bool:
        return formula.agree(formula.total(np.ones(length, np.int8)), reach)

    # It reaches past the guess, and skips some. That is meant if it reads no further than it adds.
    end = bisect_left(range(most), True, subject.n, key=all_within)
    return formula.on(replace(subject, partial=subject.partial or not subject.overruns(end)))


def _with_shape(formula: Formula) -> Formula | None:
    """Many outputs are sums along an axis if ones in some rows or columns reach only theirs."""
    subject, n, options = formula.subject, formula.subject.n, formula.subject.options
    if options.shape and options.axis is not None:
        whole, axis = options.shape, options.axis % len(options.shape)
        stated = (math.prod(whole[:axis]), whole[axis], math.prod(whole[axis + 1 :]))
        return replace(formula, shape=stated, layout="one")
    if formula.layout in ("one", "last"):
        return formula
    sizes = [k for k in (*subject.plan.sizes, formula.divisor) if 1 < k < n and n % k == 0]
    sizes += [subject.plan.grid] * (formula.root and n % subject.plan.grid == 0)
    for cells in dict.fromkeys(each for size in sizes for each in (size, n // size)):
        for shape in ((cells, n // cells, 1), (1, n // cells, cells)):
            shaped = replace(formula, shape=shape, layout="one")
            chosen = np.random.default_rng(0).random(cells) < 0.5
            chosen[:2] = False, True
            written = subject.run(contents := subject.filled(chosen[shaped.targets({})]))
            reached = shaped.reading(contents, written) != 0
            beyond = np.count_nonzero(written.get(formula.holder, np.zeros(0))[cells:])
            if reached.any() and not beyond and not (reached & ~chosen).any():
                return shaped
    return None if formula.root else formula
