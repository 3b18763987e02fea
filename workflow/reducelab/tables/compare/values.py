"""Changes in what the variants compute: their error, their repeatability and their bits."""

import math
from collections.abc import Iterator, Sequence

from reducelab.tables.compare.finding import Finding
from reducelab.tables.compare.pairing import Pair
from reducelab.tables.store import Row

# How far an error that depends on the order of addition may exceed the one seen before.
LUCK = 8
LARGEST = {"float16": 65504.0, "bfloat16": 3.38e38, "float32": 3.4e38, "float64": 1.79e308}


def judge(accuracy: Sequence[Pair], determinism: Sequence[Pair]) -> Iterator[Finding]:
    for pair in accuracy:
        old, new = (max(map(_error, side)) for side in (pair.old, pair.new))
        if pair.faulty:
            continue
        if new > _allowed_error(pair, old):
            yield pair.finding("lost-accuracy", True, f"{old:.4g} -> {new:.4g} ULP")
        else:
            yield from _changed_bits(pair)
    for pair in determinism:
        old, new = (max(row["distinct_results"] for row in side) for side in (pair.old, pair.new))
        if pair.faulty or old > 1:
            continue
        if pair.row["batch"]:
            if new > 1 and _claim(pair) != "never":
                changed, rows = pair.new[0]["varying_cells"], pair.new[0]["runs"]
                message = f"no difference -> other bits in {changed:,} of {rows:,} rows"
                yield pair.finding("lost-batch-invariance", True, message)
        # Without a claim, one result in a few runs was luck.
        elif new > 1 and (_claim(pair) != "never" or _is_integer(pair.row)):
            message = f"1 -> {new} distinct results in {pair.new[0]['runs']} runs"
            yield pair.finding("lost-determinism", True, message)
        else:
            yield from _changed_bits(pair)


def _error(row: Row) -> float:
    error = row["ulp_error"]
    return math.inf if error is None or math.isnan(error) else float(error)


def _is_integer(row: Row) -> bool:
    return bool(row["dtype"].startswith("int"))


def _claim(pair: Pair) -> str:
    """The old claim, which is what users have relied on."""
    return pair.row["claims"].get("repeats") or "never"


def _must_repeat(pair: Pair) -> bool:
    """Whether the variant's claim reaches from the old run to the new."""
    if _claim(pair) != "runs":
        return _claim(pair) != "never"
    if pair.row["block"] is None:  # a library chooses its launch from the device's size
        return len({row["setup"].get("units") for row in (*pair.old, *pair.new)}) == 1
    return not (pair.differs("block") or pair.differs("grid"))


def _allowed_error(pair: Pair, old_error: float) -> float:
    row = pair.row
    if row["probe"] or _is_integer(row) or row["claims"].get("exact") or _must_repeat(pair):
        return old_error
    # The error is a new draw each run. n roundings, each up to an ULP of the sum of magnitudes,
    # add up like a random walk; and if that sum overflows, some order of addition does too.
    condition = row["condition"] or math.inf
    if not condition * abs(row["true_value"]) < LARGEST.get(row["accumulator"], math.inf):
        return math.inf
    return float(max(LUCK * old_error, condition * max(LUCK, math.sqrt(row["n"]))))


def _changed_bits(pair: Pair) -> Iterator[Finding]:
    old, new = ({row["result_hash"] for row in side} for side in (pair.old, pair.new))
    if _claim(pair) == "never" or len(old) > 1 or new == old or pair.differs("parameters"):
        return
    if _must_repeat(pair):
        yield pair.finding("changed-bits", True, f"it claims to repeat across {_claim(pair)}")
    else:
        yield pair.finding("changed-bits", False, "its launch changed, which its claim allows")
