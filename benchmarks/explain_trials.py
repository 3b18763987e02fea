"""What `reducelab.explain` says of real NumPy and torch results, and of planted faults.

    python benchmarks/explain_trials.py --seed 0 --trials 3000

A trial draws a dtype, a distribution, a size and a way to add, all from its seed. The exit code
is 1 if an honest result is called a bug or is put under suspicion.
"""

import argparse
import re
import sys
from collections import Counter, defaultdict
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch

from reducelab.explanation import Explanation, explain
from reducelab.numerics.dtypes import DTYPES, FLOATS, Array

Random = np.random.Generator
DISTRIBUTIONS = {
    "uniform": lambda r, n: r.random(n),
    "normal": lambda r, n: r.standard_normal(n),
    "offset": lambda r, n: 3 + r.standard_normal(n) / 100,
    "lognormal": lambda r, n: r.lognormal(-2, 2, n),
    "sparse": lambda r, n: r.standard_normal(n) * (r.random(n) < 0.05),
    "constant": lambda r, n: np.full(n, r.random()),
    "probabilities": lambda r, n: r.dirichlet(np.ones(n)),
    "sorted": lambda r, n: np.sort(r.standard_normal(n)),
    "wave": lambda r, n: np.sin(np.arange(n) * r.random()),
    "counts": lambda r, n: r.poisson(3, n).astype(float),
    "prices": lambda r, n: r.integers(1, 1000, n) / 100,
}
OUTCOMES = ("correct", "rounding", "cannot-tell", "suspect", "bug")


class Trial(NamedTuple):
    x: Any
    got: Any
    options: dict[str, Any] | None = None
    wrong: Any = ()  # the elements that a fault dropped or repeated, other than zeros


def tensor(x: Array) -> Any:
    return torch.from_numpy(x.astype(np.float64)).to(getattr(torch, x.dtype.name))


def loop(values: Any) -> Any:
    return np.add.accumulate(np.asarray(values).reshape(-1))[-1]


def shaped(r: Random, x: Array) -> Array:
    """With two or three axes of random lengths, in either memory order."""
    axes = [int(x.size ** r.uniform(0.05, 0.5)) + 1 for _ in range(r.integers(1, 3))]
    shape = r.permutation([*axes, max(x.size // int(np.prod(axes)), 1)])
    return np.array(np.resize(x, shape), order=r.choice(["C", "C", "F"]))


def in_library(r: Random, x: Array) -> Any:
    return tensor(x) if r.random() < 0.5 else x


def axis_sum(r: Random, x: Array, y: Array) -> Trial:
    x = in_library(r, shaped(r, x))
    result = x.sum(axis := int(r.integers(x.ndim)))
    return Trial(x, result, {"axis": axis, "cell": tuple(r.integers(tuple(result.shape)))})


def axis_by_axis(r: Random, x: Array, y: Array) -> Trial:
    left = x = in_library(r, shaped(r, x))
    while left.ndim:
        left = left.sum(int(r.integers(left.ndim)))
    return Trial(x, left)


def matrix_vector(r: Random, x: Array, y: Array) -> Trial:
    x = shaped(r, x)
    x, y = x.reshape(-1, x.shape[-1]), np.resize(y, x.shape[-1])
    result = tensor(x) @ tensor(y) if r.random() < 0.5 else x @ y
    return Trial(x, result, {"y": y, "axis": 1, "cell": int(r.integers(len(x)))})


def index_add(r: Random, x: Array, y: Array) -> Trial:
    rows, bins = tensor(x[: x.size // 4 * 4].reshape(-1, r.choice([1, 4]))), int(r.integers(1, 50))
    index = torch.from_numpy(r.zipf(1.5, len(rows)) % bins)
    result = rows.new_zeros(bins, rows.shape[1]).index_add_(0, index, rows)
    return Trial(rows, result, {"index": index, "axis": 0, "cell": (int(index[0]), 0)})


def vector_matrix(r: Random, x: Array, y: Array) -> Trial:
    side = int(x.size**0.5)
    x, y = x[: side * side].reshape(side, side), y[:side]
    return Trial(x, y @ x, {"y": y, "axis": 0, "cell": int(r.integers(side))})


def groupby(r: Random, x: Array, y: Array) -> Trial:
    column, keys = pd.Series(x.astype(r.choice(["f4", "f8"]))), r.integers(1, 9, x.size) * 2
    return Trial(column, column.groupby(keys).sum(), {"index": keys, "cell": int(keys[0])})


def in_16_bits(r: Random, x: Array, y: Array) -> Trial:
    """Of float32 data. Half of the time the result is a plain number, which has no dtype."""
    t, options = tensor(x := x.astype("f4")), {}
    half = getattr(torch, r.choice(["float16", "bfloat16"]))
    if way := r.integers(4):
        got = (x.sum(dtype="f2"), t.sum().to(half), t.to(half).sum())[way - 1]
    else:
        x, options = np.stack([x, x]), {"y": y.astype("f4"), "axis": 1, "cell": 0}
        with torch.autocast("cpu"):
            got = (tensor(x) @ tensor(options["y"])[:, None])[0, 0]
    return Trial(x, got if r.random() < 0.5 else got.item(), options)


def through_text(r: Random, x: Array, y: Array) -> Trial:
    x = x[: 1 << 16].astype("f4")
    return Trial(pd.Series(x.astype(str).astype("f8")), repr(float(x.sum(dtype="f8"))))


def by_column(r: Random, x: Array, y: Array) -> Trial:
    x = (np.resize(x, (x.size // 3, 3)) + r.permutation([10, -10, 0])).astype(x.dtype)
    return Trial(x, loop(x.T))


def blocks(r: Random, x: Array) -> Array:
    width = max(int(r.choice([32, 64, 100, 256, 1000, 1024, 4096])), x.size // 4096)
    return np.array([x[start : start + width].sum() for start in range(0, x.size, width)])


HONEST = {
    "numpy.sum": lambda r, x, y: Trial(x := shaped(r, x) if r.random() < 0.5 else x, x.sum()),
    "torch.sum": lambda r, x, y: Trial(t := tensor(x), t.sum()),
    "numpy.dot": lambda r, x, y: Trial(x, np.dot(x, y), {"y": y}),
    "torch.dot": lambda r, x, y: Trial(x, torch.dot(tensor(x), tensor(y)), {"y": y}),
    "numpy.einsum": lambda r, x, y: Trial(x := x.astype("f4"), np.einsum("i->", x)),
    "a cell of an axis sum": axis_sum,
    "a cell of matrix @ vector": matrix_vector,
    "a cell of index_add_": index_add,
    "axis by axis": axis_by_axis,
    "blocks, then a loop": lambda r, x, y: Trial(x, loop(blocks(r, x))),
    "blocks, then Python's sum": lambda r, x, y: Trial(x, sum(map(float, blocks(r, x)))),
    "blocks, then shuffled": lambda r, x, y: Trial(x, loop(r.permutation(blocks(r, x)))),
    "shuffled": lambda r, x, y: Trial(x, loop(r.permutation(x))),
    "sorted, then a loop": lambda r, x, y: Trial(x, loop(np.sort(x)[:: r.choice([1, -1])])),
    "sorted by size, then a loop": lambda r, x, y: Trial(x, loop(x[np.argsort(-abs(x))])),
    "a loop down each column": by_column,
    "a cell of vector @ matrix": vector_matrix,
    "a cell of a pandas groupby": groupby,
    "a 16-bit result of float32 data": in_16_bits,
    "float32 as text, added in float64": through_text,
}


def faulty(x: Array, wrong: slice | Array, copies: int = 0) -> Trial:
    """torch's sum of the data with some elements left out, or repeated."""
    times = np.ones(x.size, int)
    times[wrong] = copies
    return Trial(
        x, tensor(np.repeat(x, times)).sum(), wrong=np.flatnonzero((times != 1) & (x != 0))
    )


def stretch(r: Random, x: Array, width: int) -> slice:
    start = int(r.integers(max(x.size // width, 1))) * width
    return slice(start, start + width)


FAULTS = {
    "one element dropped": lambda r, x, y: faulty(x, stretch(r, x, 1)),
    "a block dropped": lambda r, x, y: faulty(x, stretch(r, x, 32 << r.integers(6))),
    "a block added twice": lambda r, x, y: faulty(x, stretch(r, x, 32 << r.integers(6)), 2),
    "the tail dropped": lambda r, x, y: faulty(x, slice((x.size - 1) // 256 * 256, None)),
    "1% of updates lost": lambda r, x, y: faulty(x, r.random(x.size) < 0.01),
    "half dropped": lambda r, x, y: faulty(x, slice(x.size // 2, None)),
}


def run(seed: int, number: int, largest: int) -> tuple[str, Trial, Explanation] | None:
    """None for a fault that leaves the result as it was, since there is nothing to find."""
    r, kinds = np.random.default_rng([seed, number]), HONEST | FAULTS
    kind = list(kinds)[number % len(kinds)]
    draw = DISTRIBUTIONS[r.choice(list(DISTRIBUTIONS))]
    dtype = DTYPES[r.choice(FLOATS, p=[0.15, 0.15, 0.5, 0.2])]
    n = (
        int(2 ** r.uniform(3, largest))
        if r.random() < 0.7
        else 1 << int(r.integers(3, largest + 1))
    )
    with np.errstate(all="ignore"):
        x, y = draw(r, n).astype(dtype), draw(r, n).astype(dtype)
        trial = kinds[kind](r, x, y)
    if kind in FAULTS and (not len(trial.wrong) or trial.got == tensor(x).sum()):
        return None
    return kind, trial, explain(trial.x, trial.got, **trial.options or {})


def outcome(found: Explanation) -> str:
    return "suspect" if "suspect" in found.summary else found.verdict


def named_rightly(found: Explanation, trial: Trial) -> bool | None:
    """None if no stretch is named."""
    named = re.search(r"if elements? (\d+)(?: to (\d+))?", " ".join(found.notes).replace(",", ""))
    if not named or not len(trial.wrong):
        return False if named else None
    first, last = int(named[1]), int(named[2] or named[1])
    return np.array_equal(first + np.flatnonzero(trial.x[first : last + 1]), trial.wrong)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--trials", type=int, default=3000)
    parser.add_argument("--largest", type=int, default=20, help="log2 of the most elements")
    args = parser.parse_args()
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    names, accused = Counter[bool | None](), 0
    for number in range(args.trials):
        if not (result := run(args.seed, number, args.largest)):
            continue
        kind, trial, found = result
        bits = "16-bit" if DTYPES[found.dtype].itemsize == 2 else found.dtype
        for row in (kind, f"all {'honest results' if kind in HONEST else 'faults'}, {bits}"):
            counts[row][outcome(found)] += 1
        if bits == "16-bit" and kind in FAULTS:
            told = explain(trial.x, trial.got, accumulator="float32")
            counts["all faults, 16-bit, with `--accumulator float32`"][outcome(told)] += 1
        names[named := named_rightly(found, trial)] += 1
        if kind in HONEST and (named is False or outcome(found) in ("suspect", "bug")):
            accused += 1
            print(f"Trial {number} ({kind}, {found.n} of {found.dtype}): {found}", file=sys.stderr)
    print(f"| Result | Trials | {' | '.join(OUTCOMES)} |\n|---|{'--:|' * (len(OUTCOMES) + 1)}")
    for row in filter(counts.get, [*HONEST, *FAULTS, *sorted(counts.keys() - (HONEST | FAULTS))]):
        total = counts[row].total()
        shares = (f"{counts[row][o] / total:.1%}" if counts[row][o] else "0" for o in OUTCOMES)
        print(f"| {row} | {total} | {' | '.join(shares)} |")
    print(f"\nStretches named: {names[True]} rightly, {names[False]} wrongly.")
    return int(accused > 0)


if __name__ == "__main__":
    sys.exit(main())
