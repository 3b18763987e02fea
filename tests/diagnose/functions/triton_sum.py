"""A sum in Triton, and one that rounds its grid down."""

import triton
import triton.language as tl


@triton.jit
def add_tile(x, total, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.atomic_add(total, tl.sum(tl.load(x + at, mask=at < n, other=0.0)))


def sound(x, spare=255):
    total = x.new_zeros(1)
    add_tile[((len(x) + spare) // 256,)](x, total, len(x), BLOCK=256)
    return total


def short(x):
    return sound(x, spare=0)
