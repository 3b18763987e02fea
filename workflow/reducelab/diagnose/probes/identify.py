"""Finding what a kernel computes by changing its inputs.

A reduction is additive: its answer for a set of ones is the sum of its answers for two halves of
that set. How the answer then scales with each input gives the term.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from reducelab.diagnose.execute.observation import Contents, Subject
from reducelab.diagnose.options import LAYOUTS, Options
from reducelab.diagnose.probes.formula import Formula, filled, precision_of
from reducelab.numerics.dtypes import Array

MOST_ONES = 512
LEAST_SHARE_IN_PLACE = 0.4  # of the terms: any cell of an input holds some of them


def identify(subject: Subject, options: Options) -> tuple[Subject, Formula | None]:
    """The subject comes back with the length that it was found to have, if that was a guess."""
    if not subject.n or len(subject.inputs) not in (1, 2):
        return subject, None
    keyed = [name for name in subject.inputs if subject.roles.get(name) == "index"]
    for name in () if options.op in ("sum", "dot") else keyed or subject.inputs:
        may = keyed or (
            name not in subject.roles and ("int" in subject.dtypes[name] or subject.atomics)
        )
        if may and (found := _histogram(subject, name, options.insists)):
            return found
    formula = None if keyed else _reduction(subject, options)
    if formula is None:
        return subject, None
    if len(set(formula.factors)) < len(subject.inputs):  # the other input may pick the terms
        subject = replace(subject, selective=True)
    if subject.room:
        wide = replace(subject, n=subject.room)
        reach = formula.reading(subject, {}, subject.run(filled(wide, 1), "")).sum()
        if reach >= subject.room and not formula.scaled:
            return subject, None
        sized = _with_length(subject, reach)
        if formula.agree(sized, formula.read(sized, filled(sized, 1)).sum(), reach):
            subject = sized
        elif not formula.agree(subject, formula.read(subject, filled(subject, 1)).sum(), reach):
            subject = replace(subject, selective=True)  # it reaches past the guess, and skips some
    return subject, _with_shape(subject, formula, options)


def _with_length(subject: Subject, reach: float) -> Subject:
    n = round(reach) if 1 <= reach < subject.room else subject.n
    whole = n % subject.n == 0 if subject.takes_length else n < subject.n or n % subject.block == 0
    return replace(subject, n=n) if whole else subject


def _reduction(subject: Subject, options: Options) -> Formula | None:
    n, rng = subject.n, np.random.default_rng(0)
    floats = [each for each in (*subject.floats, *subject.dtypes.values()) if "float" in each]
    most = min(MOST_ONES, (1 << min(map(precision_of, floats), default=31)) // 16)
    ends = np.arange(min(n, most // 8))
    places = np.unique([*ends, *(n - 1 - ends), *rng.integers(n, size=most * 3 // 4)])
    sets = np.zeros((3, n), np.int8)
    sets[rng.permutation(places.size) % 2, places] = sets[2, places] = 1
    runs = [
        (c, subject.run(c, "")) for c in (*(filled(subject, s) for s in sets), filled(subject, 1))
    ]

    def share(formula: Formula) -> float:
        return float(formula.reading(subject, *runs[2]).sum()) / places.size

    def distance(formula: Formula) -> tuple[bool, float]:
        return not formula.additive, round(abs(math.log(share(formula))), 2) + formula.scaled / 2

    best = []
    for holder in subject.holders or {name: 0 for _, written in runs for name in written}:
        fitting = list(_fitting(subject, options, holder, runs, places.size))
        whole = next((f for f in fitting if f.layout == "thread" and not f.scaled), None)
        if whole and share(whole) >= 2 and holder not in subject.inputs and not subject.staged:
            fitting = [whole]  # or its first cell would pass for the answer
        if holder in subject.inputs and not options.answer:
            fitting = [each for each in fitting if share(each) > LEAST_SHARE_IN_PLACE]
        best += [min(fitting, key=distance)] if fitting else []

    def cells(formula: Formula) -> int:
        return int(np.count_nonzero(formula.partials(subject, *runs[3])))

    for formula in sorted(best, key=lambda each: (not each.additive, cells(each), distance(each))):
        if found := _with_term(subject, formula, sets[2], share(formula) * places.size):
            return found
    return None


def _fitting(
    subject: Subject,
    options: Options,
    holder: str,
    runs: list[tuple[Contents, Contents]],
    ones: int,
) -> Iterator[Formula]:
    """Each way to read a buffer that counts the ones in the input."""
    n, stated = subject.n, bool(options.answer or options.op)
    layouts = [k for k in LAYOUTS if holder in subject.inputs or k not in ("last", "heads")]
    shape = _stated_shape(options)
    for layout in [options.answer] if options.answer else layouts:
        plain = Formula(holder, layout)
        dense = plain.partials(subject, *runs[3]).astype(np.float64)
        used = max(int(np.count_nonzero(dense)), 1)
        if used > max(n // 2, 1) and not stated:
            continue
        divisors = dict.fromkeys([1, n, n // used, *subject.sizes, *(shape or ())])
        for root, divisor in itertools.product((False, True), divisors):
            formula = replace(plain, root=root, divisor=max(divisor, 1))
            if formula.scaled and "float" not in subject.dtypes[holder]:
                continue
            a, b, both, all_ = (float(formula.reading(subject, *run).sum()) for run in runs)
            whole = all(
                math.isfinite(k) and formula.agree(subject, k, round(k)) for k in (a, b, both)
            )
            if not whole or both < 0.5 or (formula.scaled and both > 1.5 * ones):
                continue
            if formula.scaled and ones > 8 and min(a, b) < both / 8:
                continue
            # A maximum gives 1 in each cell, and a sum more.
            gathers = n == 1 or stated or (dense.max() ** (1 + root) * divisor > 1.5 and all_ > 0)
            additive = formula.agree(subject, a + b, both)
            if gathers and (additive or not formula.scaled):
                yield replace(formula, additive=additive)


def _with_term(subject: Subject, formula: Formula, ones: Array, count: float) -> Formula | None:
    def gain(x: Array, y: Array | float = 1) -> float:
        return float(formula.read(subject, filled(subject, x, y)).sum()) / count

    def near(ratio: float, wanted: float) -> bool:
        return abs(ratio - wanted) <= abs(wanted) * (0.05 if formula.additive else 0.25)

    x, y = subject.inputs[0], subject.inputs[-1]
    ratio = gain(2 * ones, 8 * ones)
    terms = {2: (x,), 4: (x, x), **({16: (x, y)} if x != y else {})}
    factors = next((each for wanted, each in terms.items() if near(ratio, wanted)), None)
    if factors is None or (formula.root and len(factors) == 1):
        return None
    if x != y and factors != (x, y) and not near(gain(2 * ones, 1 - ones), ratio):
        return None
    formula = replace(formula, factors=factors)
    if factors == (x, x) or subject.dtypes[x][0] == "u" or subject.dtypes[formula.holder][0] == "u":
        return formula
    sign = gain(-ones)
    return replace(formula, magnitudes=sign > 0) if near(abs(sign), 1) else None


def _stated_shape(options: Options) -> tuple[int, int, int] | None:
    if options.shape is None or options.axis is None:
        return None
    shape, axis = options.shape, options.axis % len(options.shape)
    return math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])


def _with_shape(subject: Subject, formula: Formula, options: Options) -> Formula | None:
    """Many outputs are sums along an axis if ones in some rows or columns reach only theirs."""
    if shape := _stated_shape(options):
        return replace(formula, shape=shape, layout="one")
    if formula.layout in ("one", "last"):
        return formula
    n = subject.n
    sizes = [k for k in (*subject.sizes, formula.divisor) if 1 < k < n and n % k == 0]
    sizes += [subject.grid] * (formula.root and n % subject.grid == 0)
    for cells in dict.fromkeys(each for size in sizes for each in (size, n // size)):
        for shape in ((cells, n // cells, 1), (1, n // cells, cells)):
            shaped = replace(formula, shape=shape, layout="one")
            chosen = np.random.default_rng(0).random(cells) < 0.5
            chosen[:2] = False, True
            contents = filled(subject, chosen[shaped.targets({}, n)])
            written = subject.run(contents, "")
            reached = shaped.reading(subject, contents, written) != 0
            beyond = np.count_nonzero(written.get(formula.holder, np.zeros(0))[cells:])
            if reached.any() and not beyond and not (reached & ~chosen).any():
                return shaped
    return None if formula.root else formula


def _histogram(subject: Subject, index: str, stated: bool) -> tuple[Subject, Formula] | None:
    """An input picks bins if a constant in it sends everything to a cell that depends on it."""
    n, keys = subject.n, subject.keys(index, subject.n)
    low = min(keys.min(), 1) if keys.min() == keys.max() else keys.min()

    def run(first: float, second: float, weight: int = 1) -> Contents:
        halves = np.where(np.arange(n) < n // 2, first, second)
        return subject.run(filled(subject, weight, **{index: halves}), "")

    def total(written: Contents) -> float:
        return float(written.get(holder, np.zeros(1)).astype(np.float64).sum())

    at_low = run(low, low)
    for other in dict.fromkeys([keys.max(), low + 1, keys[n // 2]]) if at_low else ():
        moved = run(other, other)
        for holder in [name for name in moved if name in at_low and name not in subject.inputs]:
            before, cell = at_low[holder], int(moved[holder].astype(np.float64).argmax())
            if (
                not moved[holder][cell]
                or before[cell : cell + 1].any()
                or total(at_low) < 2 - stated
            ):
                continue
            ours, half = before != 0, run(low, other).get(holder, before)[: before.size]
            if half[ours[: half.size]].astype(np.float64).sum() >= total(at_low) and not stated:
                return None  # it saturates
            factors = tuple(name for name in subject.inputs if name != index)
            gain = total(run(low, low, 2)) / total(at_low) if factors else 1
            if gain not in (1, 2):
                return None
            subject = _with_length(subject, total(at_low)) if subject.room else subject
            found = Formula(holder, "thread", factors * (gain == 2), index=index, bins=subject.bins)
            direct = subject.knows_bins and cell % subject.bins == other
            return subject, _with_binning(subject, found, direct)
    return None


def _with_binning(subject: Subject, formula: Formula, direct: bool) -> Formula:
    assert formula.index
    keys = subject.keys(formula.index, subject.n)
    contents = filled(subject, 1, **{formula.index: keys})
    written, unknown = subject.run(contents, ""), replace(formula, binning=None, bins=1)
    if keys.dtype.kind not in "iu" or keys.min() < 0:
        return unknown
    size, bins = written.get(formula.holder, keys[:0]).size, formula.bins
    copies = "one" if size <= bins else "block" if size <= subject.grid * bins else "thread"
    distinct, counts = np.unique(keys, return_counts=True)
    binnings = [(start, by, 0) for start in (0, int(distinct[0])) for by in range(1, 65)]
    for layout in (copies, "rows"):
        got = replace(formula, layout=layout).reading(subject, contents, written)
        for binning in [*binnings, (0, 1, max(min(size, bins), 2))]:
            tried = replace(formula, binning=binning, layout=layout)
            cells = tried.targets({formula.index: distinct}, 0)
            assert cells is not None
            if cells.max() < bins and np.array_equal(got, np.bincount(cells, counts, bins)):
                return tried
    return replace(formula, layout=copies) if direct and keys.max() < bins else unknown
