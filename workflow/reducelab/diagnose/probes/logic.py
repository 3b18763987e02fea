"""Inputs that add up exactly in any order. On them, a wrong answer is never rounding."""

from dataclasses import dataclass, replace

import numpy as np

from reducelab.diagnose.execute.observation import Contents, Stopped, Subject
from reducelab.diagnose.probes.data import exact_probe
from reducelab.diagnose.probes.formula import Formula, filled
from reducelab.numerics.dtypes import Array

MOST_RUNS = 96
MOST_WORK = 1 << 24  # elements, over all the runs that look for wrong ones


@dataclass(frozen=True)
class Logic:
    got: Array
    wanted: Array
    right: bool
    varies: bool = False  # with the order of blocks, or from run to run
    keeps_fractions: bool = True
    first_weights: tuple[float, ...] = ()  # how often each of the first elements is added
    last_weights: tuple[float, ...] = ()  # the same, from the last one backwards
    stretches: tuple[tuple[int, int, int], ...] = ()  # start, stop, and how often each is added
    located: bool = False  # whether those are all


def probe_contents(subject: Subject, formula: Formula) -> Contents:
    x, y = exact_probe(subject.n, formula.precision(subject))
    if not formula.index:
        return filled(subject, x, y)
    keys = subject.keys(formula.index, subject.n)
    known = keys if formula.binning else np.full_like(keys, keys.min())
    return filled(subject, x, **{formula.index: known})


def probe(subject: Subject, formula: Formula, thorough: bool = True) -> Logic:
    contents = probe_contents(subject, formula)
    got, wanted = formula.read(subject, contents), formula.totals(contents, subject.n)
    logic = Logic(got, wanted, formula.agree(subject, got, wanted))
    if not thorough:
        return logic
    try:
        again = formula.read(subject, contents, "backwards")
    except Stopped:  # a block may wait for those before it
        again = got
    logic = replace(
        logic,
        varies=not np.allclose(again, got, 0, 0.5, True) and not formula.agree(subject, again, got),
    )
    if logic.right and formula.factors and "float" in subject.dtypes[name := formula.factors[0]]:
        halved = {**contents, name: contents[name] / contents[name].dtype.type(2)}
        kept = formula.agree(
            subject, formula.read(subject, halved), formula.totals(halved, subject.n)
        )
        logic = replace(logic, keeps_fractions=kept)
    if logic.right or formula.index:
        return logic

    def weight(position: int) -> float:
        return round(
            float(formula.read(subject, filled(subject, np.arange(subject.n) == position)).sum()), 2
        )

    count = min(4, subject.n)
    first, last = (
        tuple(map(weight, each)) for each in (range(count), [subject.n - 1, subject.n - 2][:count])
    )
    return replace(logic, first_weights=first, last_weights=last)


def locate(subject: Subject, formula: Formula, logic: Logic) -> Logic:
    """Halve the input until each stretch of it is added a whole number of times."""
    contents, name = probe_contents(subject, formula), formula.factors[0]
    runs, found = min(MOST_RUNS, MOST_WORK // subject.n), list[tuple[int, int, int]]()
    pending = [(0, subject.n, float(logic.got.sum()), float(logic.wanted.sum()))]
    while pending:
        start, stop, got, wanted = pending.pop()
        times = round(got / wanted) if wanted and np.isfinite(got) else 1
        if formula.agree(subject, got, times * wanted):
            joins = found and found[-1][1:] == (start, times)
            found += [(found.pop()[0] if joins else start, stop, times)] * (times != 1)
        elif runs <= 0 or stop - start == 1:
            return replace(logic, stretches=tuple(found))
        else:
            middle, runs, part = (start + stop) // 2, runs - 1, np.zeros_like(contents[name])
            part[start:middle] = contents[name][start:middle]
            left = {**contents, name: part}
            has, due = (
                float(formula.read(subject, left).sum()),
                float(formula.totals(left, subject.n).sum()),
            )
            pending += [(middle, stop, got - has, wanted - due), (start, middle, has, due)]
    return replace(logic, stretches=tuple(found), located=True)
