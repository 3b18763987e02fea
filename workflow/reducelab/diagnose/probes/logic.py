"""Inputs that add up exactly in any order. On them, a wrong answer is never rounding."""

from dataclasses import dataclass, replace

import numpy as np

from reducelab.diagnose.probes.formula import Formula
from reducelab.numerics.dtypes import Array

MOST_RUNS = 96
MOST_WORK = 1 << 24  # elements, over all the runs that look for wrong ones


@dataclass(frozen=True)
class Logic:
    got: Array
    wanted: Array
    right: bool
    keeps_fractions: bool = True
    first_weights: tuple[float, ...] = ()  # how often each of the first elements is added
    last_weights: tuple[float, ...] = ()  # the same, from the last one backwards
    stretches: tuple[tuple[int, int, int], ...] = ()  # start, stop, and how often each is added
    located: bool = False  # whether those are all

    @property
    def times(self) -> float:
        """How often the average element is added."""
        return float(self.got.sum() / self.wanted.sum()) if self.wanted.any() else 0


def probe(formula: Formula, thorough: bool = True) -> Logic:
    contents, n = formula.probe(), formula.subject.n
    got, wanted = formula.read(contents), formula.totals(contents)
    logic = Logic(got, wanted, formula.agree(got, wanted))
    floats = [name for name in formula.factors[:1] if "float" in contents[name].dtype.name]
    if thorough and logic.right and floats:
        halved = {**contents, **{k: contents[k] / contents[k].dtype.type(2) for k in floats}}
        return replace(
            logic, keeps_fractions=formula.agree(formula.read(halved), formula.totals(halved))
        )
    if logic.right or formula.index or not thorough:
        return logic
    first, last = range(min(4, n)), [n - 1, n - 2][:n]
    weights = {k: round(formula.total(np.arange(n) == k), 2) for k in (*first, *last)}
    first_weights, last_weights = (tuple(weights[k] for k in each) for each in (first, last))
    return replace(logic, first_weights=first_weights, last_weights=last_weights)


def locate(formula: Formula, logic: Logic) -> Logic:
    """Halve the input until each stretch of it is added a whole number of times."""
    contents, name, n = formula.probe(), formula.factors[0], formula.subject.n
    runs, found = min(MOST_RUNS, MOST_WORK // n), list[tuple[int, int, int]]()
    pending = [(0, n, float(logic.got.sum()), float(logic.wanted.sum()))]
    while pending:
        start, stop, got, wanted = pending.pop()
        times = round(got / wanted) if wanted and np.isfinite(got) else 1
        if formula.agree(got, times * wanted):
            joins = found and found[-1][1:] == (start, times)
            found += [(found.pop()[0] if joins else start, stop, times)] * (times != 1)
        elif runs <= 0 or stop - start == 1:
            return replace(logic, stretches=tuple(found))
        else:
            middle, runs, part = (start + stop) // 2, runs - 1, np.zeros_like(contents[name])
            part[start:middle] = contents[name][start:middle]
            left = {**contents, name: part}
            has, due = float(formula.read(left).sum()), float(formula.totals(left).sum())
            pending += [(middle, stop, got - has, wanted - due), (start, middle, has, due)]
    return replace(logic, stretches=tuple(found), located=True)
