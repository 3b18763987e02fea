"""A scatter-add in Triton: an atomic for each element, into zeroed bins."""

import torch
import triton
import triton.language as tl


@triton.jit  # type: ignore[untyped-decorator]
def add_to_bins(
    x: tl.tensor, index: tl.tensor, n: tl.tensor, out: tl.tensor, BLOCK: tl.constexpr
) -> None:
    at = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    targets = out + tl.load(index + at, mask=at < n, other=0)
    tl.atomic_add(targets, tl.load(x + at, mask=at < n), mask=at < n, sem="relaxed")


def reduce(
    x: torch.Tensor, index: torch.Tensor, bins: int, BLOCK: int, num_warps: int
) -> torch.Tensor:
    out, programs = x.new_zeros(bins), max(1, triton.cdiv(len(x), BLOCK))
    add_to_bins[(programs,)](x, index, len(x), out, BLOCK, num_warps=num_warps)
    return out
