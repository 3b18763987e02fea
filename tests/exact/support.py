"""Inputs, references and a runner for the tests of the exact kernels."""

import copy
import math
from dataclasses import replace
from fractions import Fraction
from functools import cache

import numpy as np

from reducelab.catalogue.plan_launch import plan_launch
from reducelab.catalogue.variants import builtin
from reducelab.numerics.dtypes import DTYPES
from reducelab.numerics.floats import FLOAT_FORMATS
from reducelab.ops.answers import exact_answer
from reducelab.ops.problem import Problem

FLOATS = tuple(FLOAT_FORMATS)
OPS = ("sum", "dot", "scatter")
GUARD_BYTES = 256


class Run:
    """The exact variant on buffers of one's own, with its scratch in reach and guards after it.

    `changes` are laid over the manifest.
    """

    def __init__(self, device, problem, inputs, shape=None, **changes):
        variant = builtin(problem.op, "exact")[device.info.backend]
        variant = replace(variant, manifest={**variant.manifest, **changes})
        self.device, self.buffers = device, dict(inputs)
        self.plan = plan_launch(variant, problem, device.info.limits, shape, device)
        for name, scratch in self.plan.buffers.items():
            self.buffers[name] = device.allocate(scratch.nbytes + GUARD_BYTES)
            device.fill(self.buffers[name], scratch.nbytes + GUARD_BYTES, 0xA5)
            if scratch.clear != "never":
                device.fill(self.buffers[name], scratch.nbytes)
        self.steps = [
            device.bind(launch, [self.buffers[a] if isinstance(a, str) else a for a in launch.args])
            for launch in self.plan.launches
        ]

    def __call__(self):
        for name, scratch in self.plan.buffers.items():
            if scratch.clear == "always":
                self.device.fill(self.buffers[name], scratch.nbytes)
        for step in self.steps:
            step()
        for name, scratch in self.plan.buffers.items():
            guard = self.device.read(
                self.buffers[name], np.dtype("u1"), GUARD_BYTES, scratch.nbytes
            )
            assert (guard == 0xA5).all(), f"wrote past the end of {name}"
            assert scratch.clear != "once" or not self.read(name, "uint8").any()
        return self.read("out", DTYPES[self.plan.result_dtype])

    def read(self, name, dtype):
        count = self.plan.buffers[name].nbytes // np.dtype(dtype).itemsize
        return self.device.read(self.buffers[name], np.dtype(dtype), count)


def problem_of(arrays, bins=None, result=None):
    op = "scatter" if "index" in arrays else "dot" if "y" in arrays else "sum"
    index = arrays["index"].dtype.name if "index" in arrays else None
    return Problem(op, arrays["x"].dtype.name, arrays["x"].size, bins, index, result)


def prepare(device, arrays, bins=None, result=None, shape=None, **changes):
    inputs = {role: device.allocate(array.nbytes) for role, array in arrays.items()}
    for role, array in arrays.items():
        device.write(inputs[role], array)
    return Run(device, problem_of(arrays, bins, result), inputs, shape, **changes)


def check(device, arrays, bins=None, result=None, shape=None, **changes):
    run = prepare(device, arrays, bins, result, shape, **changes)
    assert_same_bits(run(), expected(arrays, bins, result))
    return run


def expected(arrays, bins=None, result=None):
    problem = problem_of(arrays)
    return exact_answer(problem.op, [arrays], problem.dtype, bins).rounded(result or problem.dtype)


@cache
def as_gpu(device):
    """A CPU device that is planned for, and compiled for, as a small GPU."""
    if not device.info.limits.cpu:
        return device
    limits = replace(device.info.limits, cpu=False, units=2, max_block=64, local_bytes=32 * 1024)
    disguised = copy.copy(device)
    disguised.info = replace(device.info, limits=limits)
    return disguised


def bits_of(array):
    return array.view(f"u{array.itemsize}")


def assert_same_bits(got, wanted):
    """Where a NaN is wanted, it must be the positive quiet one with no payload."""
    with np.errstate(invalid="ignore"):
        wanted = np.where(np.isnan(wanted), np.array(np.nan, wanted.dtype), wanted)
    assert got.dtype == wanted.dtype
    np.testing.assert_array_equal(bits_of(got), bits_of(wanted))


def nearest(value, dtype):
    """A Fraction rounded to nearest even, as a Python float, without the oracle's help."""
    form, size = FLOAT_FORMATS[dtype], abs(value)
    if not size:
        return 0.0
    exponent = size.numerator.bit_length() - size.denominator.bit_length()
    exponent -= size < Fraction(2) ** exponent
    spacing = Fraction(2) ** (max(exponent, form.min_exponent) + 1 - form.precision)
    size = round(size / spacing) * spacing
    return (math.inf if size > form.largest else float(size)) * (-1 if value < 0 else 1)


def random_bits(rng, dtype, n, exponents=None):
    """Finite values with random signs and fractions, and exponent fields from a range."""
    form, word = FLOAT_FORMATS[dtype], np.dtype(f"u{DTYPES[dtype].itemsize}")
    low, high = exponents or (0, 2 * form.max_exponent + 1)
    sign, fraction = 1 << (8 * word.itemsize - 1), (1 << (form.precision - 1)) - 1
    bits = rng.integers(2 * sign, size=n, dtype=word) & word.type(sign | fraction)
    bits |= rng.integers(low, high, size=n, dtype=word) << word.type(form.precision - 1)
    return bits.view(DTYPES[dtype])


def hard_input(op, dtype, n, bins=None, index_dtype="int32", seed=0):
    """Terms from the whole range that cancel in pairs, shuffled among a third that do not.

    Those are of one size, so the result shows the loss of any term of either kind.
    """
    rng, pairs, bias = np.random.default_rng(seed), n // 3, FLOAT_FORMATS[dtype].max_exponent

    def values(sign):
        paired = random_bits(rng, dtype, pairs)
        others = random_bits(rng, dtype, n - 2 * pairs, (bias - 3, bias))
        return np.concatenate([paired, -paired if sign < 0 else paired, others])

    arrays = {"x": values(-1)}
    if op == "dot":
        arrays["y"] = values(1)
    if op == "scatter":
        index = rng.integers(bins, size=n - pairs).astype(index_dtype)
        arrays["index"] = np.concatenate([index[:pairs], index])
    order = rng.permutation(n)
    return {role: array[order] for role, array in arrays.items()}


def in_one_bin(op, x):
    """An input whose answer, or whose last bin of three, is the sum of `x`."""
    extra = {"dot": {"y": np.ones_like(x)}, "scatter": {"index": np.full(x.size, 2, np.int32)}}
    return {"x": x, **extra.get(op, {})}, 3 if op == "scatter" else None


def totals(device, op, dtype, cases, result=None):
    """The answer to each of many short cases: lists of values, or for a dot product of pairs."""
    longest = max(map(len, cases))
    table = np.zeros((len(cases), longest, 2) if op == "dot" else (len(cases), longest))
    for row, case in zip(table, cases, strict=True):
        row[: len(case)] = case
    table = table.astype(DTYPES[dtype])
    if op == "scatter":
        index = np.repeat(np.arange(len(cases), dtype=np.int32), longest)
        return prepare(device, {"x": table.ravel(), "index": index}, len(cases), result)()
    inputs = [{"x": row[:, 0], "y": row[:, 1]} if op == "dot" else {"x": row} for row in table]
    run, answers = prepare(device, inputs[0], result=result), []
    for arrays in inputs:
        for role, array in arrays.items():
            device.write(run.buffers[role], array)
        answers.append(run())
    return np.concatenate(answers)
